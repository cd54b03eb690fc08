// What a game of one's own is written against.
export { z } from 'zod';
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
export { quote } from './games/quote.js';
export { Random } from './games/random.js';
