import { setMaxListeners } from 'node:events';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { Mutex, Semaphore } from 'es-toolkit';
import type { Attempt, Journal } from '../store/journal.js';

const STORE_EVERY = { rows: 3000, ms: 10_000 };

export interface WorkTools {
  journal: Pick<Journal, 'once' | 'forget'>;
  /** Aborted when no new call should start. Calls in flight are paid for, so they are left to finish. */
  halt: AbortSignal;
}

/** For one of several tasks that share a journal, and may ask the same questions. */
export const withJournalPrefix = ({ journal, halt }: WorkTools, name: string): WorkTools => ({
  journal: {
    once: (key, call) => journal.once(`${name}/${key}`, call),
    forget: (key) => journal.forget(`${name}/${key}`),
  },
  halt,
});

/** An item's id must cover everything that affects its answers, since any work may reuse its journal. */
export interface Item {
  id: string;
}

export interface Outcome<Result> {
  /** Missing for an item that failed, whose journal is then kept. */
  result?: Result;
  /** What went wrong, by the id of the item or of a part of it. */
  problems?: Record<string, string>;
}

/** How items of one kind are done and stored. */
export interface Work<Kind extends Item, Result> {
  work(item: Kind, tools: WorkTools): Promise<Outcome<Result>>;
  /** The size of a result, for deciding when enough has gathered to store. */
  rowsIn(result: Result): number;
  /** It may be given a result that is stored already. What it drafts in `scratch` is lost once the work is taken over. */
  store(results: Result[], scratch: string): Promise<unknown>;
}

interface Performance<Kind, Result> {
  attempt: Attempt;
  signal: AbortSignal;
  /** It may throw, to stop the work. */
  onDone(item: Kind, outcome: Outcome<Result>): void;
  /** Called once all the items have started, and a place is free for another. */
  onRoom?(): void;
}

/** One worker's part in some work. Its shards share the places, so none stays empty while a shard's last items end. */
export class Performer<Kind extends Item, Result> {
  readonly #places: Semaphore;
  readonly #storing = new Mutex();
  #running = 0;
  readonly #unstored: Result[] = [];
  #stored = 0;
  #rows = 0;
  #storedAt = Date.now();

  constructor(
    private readonly work: Work<Kind, Result>,
    concurrency: number,
    private readonly scratch: string,
  ) {
    this.#places = new Semaphore(concurrency);
  }

  /** Returns once the results are stored. After an error or a signal, the calls in flight still land first. */
  async perform(items: Kind[], { attempt, signal, onDone, onRoom }: Performance<Kind, Result>): Promise<void> {
    const failure = new AbortController();
    const halt = AbortSignal.any([signal, failure.signal]);
    setMaxListeners(0, halt, signal);
    const underWay = new Set<Promise<void>>();
    /** How many results must have been stored for all of these items' to be. */
    let last = 0;
    const workOn = async (item: Kind): Promise<void> => {
      // Yield to the event loop, or scripted players, which never wait, would block the heartbeat.
      await setImmediate();
      await using journal = attempt.journal(item.id);
      const outcome = await this.work.work(item, { journal, halt });
      if (outcome.result !== undefined) {
        last = this.#stored + this.#unstored.push(outcome.result);
        this.#rows += this.work.rowsIn(outcome.result);
      }
      onDone(item, outcome);
      if (this.#isTimeToStore) await this.#store();
    };
    for (const item of items) {
      await this.#places.acquire();
      if (halt.aborted) {
        this.#places.release();
        break;
      }
      this.#running++;
      const job: Promise<void> = workOn(item)
        .catch((error) => failure.abort(error))
        .finally(() => {
          underWay.delete(job);
          this.#running--;
          this.#places.release();
        });
      underWay.add(job);
    }
    // Any sooner, and the last shards would wait here while other workers stood idle.
    await this.#places.acquire();
    this.#places.release();
    onRoom?.();
    await Promise.all(underWay);
    attempt.assertNewest();
    // Results wait for those of other shards, or the workspace would fill with small files.
    while (this.#stored < last)
      await (this.#running === 0 || halt.aborted || this.#isTimeToStore ? this.#store() : sleep(50));
    halt.throwIfAborted();
  }

  get #isTimeToStore(): boolean {
    return this.#rows >= STORE_EVERY.rows || Date.now() - this.#storedAt >= STORE_EVERY.ms;
  }

  async #store(): Promise<void> {
    [this.#rows, this.#storedAt] = [0, Date.now()];
    await this.#storing.acquire();
    try {
      const results = [...this.#unstored];
      if (results.length > 0) await this.work.store(results, this.scratch);
      this.#unstored.splice(0, results.length);
      this.#stored += results.length;
    } finally {
      this.#storing.release();
    }
  }
}
