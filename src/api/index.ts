// The package's whole API, which docs/api.md describes.
export { z } from 'zod';
export { type Agent, scriptedAgent } from '../agents/agent.js';
export type { CodeAgent, Turn } from '../agents/code/turn.js';
export { checkGame } from '../games/conformance.js';
export type {
  BaseEvent,
  BaseMove,
  Briefing,
  Decision,
  Game,
  Match,
  Message,
  Outcome,
  Parsed,
  Seat,
  Ticket,
} from '../games/game.js';
export { jsonAnswer, jsonObjectIn } from '../games/json-answer.js';
export { quote } from '../games/quote.js';
export { Random } from '../games/random.js';
export type { OwnRules } from '../labels/own-rules.js';
export { type TurnRule, turnRules } from '../labels/rule-set.js';
export type { GamePlugin } from '../plugins/plugin.js';
export { puzzles } from '../plugins/puzzles/game.js';
export { spy } from '../plugins/spy/game.js';
export { werewolf } from '../plugins/werewolf/game/index.js';
export { labelTurns } from '../plugins/werewolf/labels/default-rules.js';
export type { Rule, TurnFacts } from '../plugins/werewolf/labels/turn-facts.js';
export type { GameOutline } from '../store/games.js';
export { endpointAgent, openWorkspace, playMatch, type WorkspaceReader } from './entry-points.js';
