import { randomUUID } from 'node:crypto';
import { addAbortListener, EventEmitter, once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { attempt, omit, pickBy, sumBy } from 'es-toolkit';
import PQueue from 'p-queue';
import { digest } from '../lib/digest.js';
import { whileLocked } from '../lib/shared-file.js';
import type { RemoteSpec } from './spec.js';

/** A worker renews its entry this often while it has calls in flight, and the entry of a dead one lapses. */
const RENEW_MS = 2000;
const LAPSE_MS = 10_000;
const POLL_MS = 25;

/** How all workers together are using one endpoint. */
interface Use {
  last_sent_at: number;
  workers: Record<string, { calls: number; waiting: boolean; at: number }>;
}

type Limits = Pick<RemoteSpec, 'max_concurrency' | 'requests_per_minute'>;

export type RateLimiter = <Result>(halt: AbortSignal, call: () => Promise<Result>) => Promise<Result>;

const limiters = new Map<string, Limiter>();

/**
 * Keeps calls to one endpoint within its limits, spaced evenly, since providers also refuse bursts. All the agents with
 * the same address, model and limits count together: in this process, and in any that is given the same `folder`.
 */
export function rateLimiterFor(address: string, spec: RemoteSpec, folder: string | undefined): RateLimiter {
  const { model, max_concurrency, requests_per_minute } = spec;
  if (!max_concurrency && !requests_per_minute) return (_halt, call) => call();
  const name = `endpoint-${digest(address, model, max_concurrency, requests_per_minute)}.json`;
  const file = folder && join(folder, name);
  const limiter = limiters.get(file ?? name) ?? new Limiter(spec, file);
  limiters.set(file ?? name, limiter);
  return (halt, call) => limiter.run(halt, call);
}

class Limiter {
  readonly #id = randomUUID();
  /** Only the call at its head asks for a turn. */
  readonly #line = new PQueue({ concurrency: 1 });
  readonly #landings = new EventEmitter();
  #use: Use = { last_sent_at: 0, workers: {} };
  #calls = 0;
  #renewal: NodeJS.Timeout | undefined;

  constructor(
    private readonly limits: Limits,
    private readonly file: string | undefined,
  ) {}

  async run<Result>(halt: AbortSignal, call: () => Promise<Result>): Promise<Result> {
    // Halting takes a call out of the line. One that has been sent is paid for, so it must be left to land.
    const inLine = new AbortController();
    const listener = addAbortListener(halt, () => inLine.abort(halt.reason));
    const admit = (): Promise<void> => {
      listener[Symbol.dispose]();
      return this.#untilAdmitted(halt);
    };
    await this.#line.add(admit, { signal: inLine.signal });
    this.#renewal ??= setInterval(() => this.#renew(), RENEW_MS).unref();
    try {
      return await call();
    } finally {
      if (--this.#calls === 0) {
        clearInterval(this.#renewal);
        this.#renewal = undefined;
      }
      await this.#renew();
      this.#landings.emit('landed');
    }
  }

  async #untilAdmitted(halt: AbortSignal): Promise<void> {
    for (;;) {
      halt.throwIfAborted();
      const wait = await this.#change((use) => this.#admitOrWait(use));
      if (wait === 0) break;
      const waited = new AbortController();
      const timer = setTimeout(() => waited.abort(), Math.min(wait, 1000));
      await once(this.#landings, 'landed', { signal: waited.signal }).catch(() => {});
      clearTimeout(timer);
    }
    this.#calls++;
  }

  /** Takes a turn and returns 0, or else says how many milliseconds to wait. */
  #admitOrWait(use: Use): number {
    const { max_concurrency = Number.POSITIVE_INFINITY, requests_per_minute } = this.limits;
    const others = Object.values(omit(use.workers, [this.#id]));
    // Without a fair share, a worker would take each of its own places back as it came free.
    const share = Math.ceil(max_concurrency / (others.length + 1));
    const yields = this.#calls >= share && others.some(({ calls, waiting }) => waiting && calls < share);
    const isFull = yields || this.#calls + sumBy(others, ({ calls }) => calls) >= max_concurrency;
    const early = requests_per_minute ? use.last_sent_at + 60_000 / requests_per_minute - Date.now() : 0;
    const wait = Math.max(isFull ? POLL_MS : 0, early);
    if (wait === 0) use.last_sent_at = Date.now();
    use.workers[this.#id] = { calls: this.#calls + Number(wait === 0), waiting: isFull, at: Date.now() };
    return wait;
  }

  /** If this fails, as on a full disk, the entry only lapses. */
  async #renew(): Promise<void> {
    if (!this.limits.max_concurrency) return;
    await this.#change(({ workers }) => {
      workers[this.#id] = { calls: this.#calls, waiting: this.#line.pending > 0, at: Date.now() };
    }).catch(() => {});
  }

  async #change<Result>(change: (use: Use) => Result): Promise<Result> {
    const { file } = this;
    if (!file) return change(this.#use);
    return whileLocked(file, () => {
      const [, stored] = attempt((): Use => JSON.parse(readFileSync(file, 'utf8')));
      const { last_sent_at, workers } = stored ?? this.#use;
      const isAtWork = ({ calls, waiting, at }: Use['workers'][string]): boolean =>
        Date.now() - at < (calls > 0 ? LAPSE_MS : waiting ? 4 * POLL_MS : 0);
      this.#use = { last_sent_at, workers: pickBy(workers, isAtWork) as Use['workers'] };
      const result = change(this.#use);
      writeFileSync(file, JSON.stringify(this.#use));
      return result;
    });
  }
}
