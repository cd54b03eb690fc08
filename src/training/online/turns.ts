import { setTimeout as sleep } from 'node:timers/promises';
import type { ModelServers } from '../../models/serve.js';
import type { Learner } from './session.js';

const POLL_MS = 20;

/** One GPU, which the trainers have while the servers sleep. A trainer leaves it by itself after each update. */
export class Turns {
  readonly #idleAfter: Map<Learner, number>;
  #asleep = false;

  constructor(
    private readonly servers: ModelServers,
    learners: Learner[],
    private readonly signal: AbortSignal,
  ) {
    this.#idleAfter = new Map(learners.map((learner) => [learner, -1]));
  }

  noteIdle(learner: Learner, update: number): void {
    this.#idleAfter.set(learner, update);
  }

  async toTrainers(): Promise<void> {
    if (!this.#asleep) await this.servers.sleep();
    this.#asleep = true;
  }

  /** Once every trainer has left the GPU after that update. */
  async toServers(update: number): Promise<void> {
    for (; Math.min(...this.#idleAfter.values()) < update; await sleep(POLL_MS)) this.signal.throwIfAborted();
    if (this.#asleep) await this.servers.wake();
    this.#asleep = false;
  }
}
