import { sumBy } from 'es-toolkit';
import type { Usage } from '../agents/agent.js';
import type { Match, Message } from '../games/game.js';
import { afterReasoning } from '../games/json-answer.js';

/** The size of one call. */
interface Call {
  messages: number;
  prompt: number;
  completion: number;
}

/**
 * What a match's answers may still use. Every sampled token counts, even one that later prompts leave out, and so does
 * what the game adds between answers. It follows from journalled usage, so a replay ends at the same turn.
 */
export class Allowance {
  readonly #lastCalls = new Map<number, Call>();
  #tokens = 0;
  #seconds = 0;

  constructor(private readonly limits: Match['allowance']) {}

  get tokens(): number {
    return (this.limits?.tokens ?? Infinity) - this.#tokens;
  }

  get usedUp(): boolean {
    return this.tokens <= 0 || this.#seconds >= (this.limits?.seconds ?? Infinity);
  }

  spend(seat: number, messages: Message[], { prompt_tokens: prompt, completion_tokens, latency_ms }: Usage): void {
    const completion = completion_tokens ?? 0;
    this.#seconds += latency_ms / 1000;
    this.#tokens += completion;
    if (prompt === null) return;
    const last = this.#lastCalls.get(seat);
    if (last) this.#tokens += addedByGame(prompt - last.prompt, last.completion, messages.slice(last.messages));
    this.#lastCalls.set(seat, { messages: messages.length, prompt, completion });
  }
}

/** The part of a prompt's growth that is not the last answer, which was counted when it was sampled. */
function addedByGame(growth: number, answered: number, newMessages: Message[]): number {
  if (growth <= 0) return 0;
  if (growth > answered) return growth - answered;
  // The answer's reasoning was left out. No count says how much of the answer stayed, so characters decide.
  const lengthOf = ({ role, content }: Message): number =>
    (role === 'assistant' ? afterReasoning(content) : content).length;
  const fromGame = newMessages.filter(({ role }) => role !== 'assistant');
  return Math.round((growth * sumBy(fromGame, lengthOf)) / Math.max(1, sumBy(newMessages, lengthOf)));
}
