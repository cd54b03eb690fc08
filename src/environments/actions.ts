import type { BaseMove, Parsed } from '../games/game.js';
import { afterReasoning } from '../games/json-answer.js';

export interface Move extends BaseMove {
  action: string;
}

export const moveOf = (action: string): Move => ({ target: null, action });

/** Whether an action is legal is for the environment to say, with its own penalty. Reasoning stays private. */
export function parseAction(answer: string): Parsed<Move> {
  const action = afterReasoning(answer).trim().toWellFormed();
  return action ? { move: moveOf(action) } : { problem: 'the answer is empty' };
}

/** As for `quote`, but other bracketed capitals stay, since they may be moves such as [UP]. */
const UNSAFE = /<(?=[^\s\d=-])|[\u202a-\u202e\u2066-\u2069]|\[(?=\/?(INST|SYSTEM_PROMPT|THINK|\w*TOOL\w*)\])/g;

/** An environment may put an action into other players' prompts, where it must not pose as a line or a message. */
export const defused = (action: string): string =>
  action
    .replace(UNSAFE, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`)
    .replace(/\r\n?|[\n\v\f\u0085\u2028\u2029]/g, '\n    ');

/** The libraries read a move from brackets or a box, so answers that agree there count as one. */
export const effectOf = (move: BaseMove): string =>
  (move as Move).action
    .match(/\[[^[\]]+\]|\\boxed\{.*\}/g)
    ?.join()
    .toLowerCase() ?? (move as Move).action;
