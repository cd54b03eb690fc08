import type { Usage } from '../agents/agent.js';
import type { Match } from '../games/game.js';

/** What a match's answers may still use. It follows from their journalled usage, so a replay ends at the same turn. */
export class Allowance {
  #firstPrompt: number | undefined;
  #grown = 0;
  #seconds = 0;

  constructor(private readonly limits: Match['allowance']) {}

  get tokens(): number {
    return (this.limits?.tokens ?? Infinity) - this.#grown;
  }

  get usedUp(): boolean {
    return this.tokens <= 0 || this.#seconds >= (this.limits?.seconds ?? Infinity);
  }

  spend({ prompt_tokens, completion_tokens, latency_ms }: Usage): void {
    this.#seconds += latency_ms / 1000;
    if (prompt_tokens === null) return;
    this.#firstPrompt ??= prompt_tokens;
    this.#grown = prompt_tokens + (completion_tokens ?? 0) - this.#firstPrompt;
  }
}
