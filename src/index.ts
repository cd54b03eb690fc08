// The package's whole API, which docs/api.md describes.
export { z } from 'zod';
export { type Agent, scriptedAgent } from './agents/agent.js';
export { endpointAgent, labelTurns, openWorkspace, playMatch, type WorkspaceReader } from './api.js';
export { checkGame } from './games/conformance.js';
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
} from './games/game.js';
export { jsonAnswer, jsonObjectIn } from './games/json-answer.js';
export { puzzles } from './games/puzzles/index.js';
export { quote } from './games/quote.js';
export { Random } from './games/random.js';
export { spy } from './games/spy/index.js';
export { werewolf } from './games/werewolf/index.js';
export type { Rule, TurnFacts } from './labels/rule.js';
export type { GameOutline } from './store/games.js';
