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

/** The opening of a chat template's control token, or a change of direction. Other tags may be part of a game. */
const UNSAFE =
  /<(?=[|｜]|\/?(s|bos|eos|\w+_of_\w+|\w+:\w+|\w+\|)>)|\[(?=\/?(INST|SYSTEM_PROMPT|\w*TOOL\w*)\])|[\u202a-\u202e\u2066-\u2069]/g;
const LINE_BREAK = /\r\n?|[\n\v\f\u0085\u2028\u2029]/g;

/** An environment may repeat other players' actions in an observation, where they must not pose as a line or a message. */
export function defused(observation: string, actions: string[]): string {
  const indented = actions
    .filter((action) => action.match(LINE_BREAK))
    .reduce((text, action) => text.replaceAll(action, () => action.replace(LINE_BREAK, '\n    ')), observation);
  return indented.replace(UNSAFE, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** The libraries read a move from brackets or a box, so answers that agree there count as one. */
export const effectOf = (move: BaseMove): string =>
  (move as Move).action
    .match(/\[[^[\]]+\]|\\boxed\{.*\}/g)
    ?.join()
    .toLowerCase() ?? (move as Move).action;
