import { mapValues, sumBy } from 'es-toolkit';
import { z } from 'zod';
import { BudgetSpent, ifThereIsRoom, isDiskFull } from '../lib/errors.js';
import { readJson, writeJson } from '../lib/json.js';
import { Ledger, type Usage } from './ledger.js';

export const limitSettings = z.object({
  max_calls: z.int().min(0).optional(),
  max_total_tokens: z.int().min(0).optional(),
  max_cost: z.number().min(0).optional(),
});
export type Limits = z.infer<typeof limitSettings>;

export interface Cost {
  tokens: number;
  dollars: number;
}
export const NOTHING: Cost = { tokens: 0, dollars: 0 };
export const totalCost = (costs: { tokens: number | null; dollars: number | null }[]): Cost => ({
  tokens: sumBy(costs, ({ tokens }) => tokens ?? 0),
  dollars: sumBy(costs, ({ dollars }) => dollars ?? 0),
});

/** The most that a call can cost. */
type Reservation = Cost & { isPriced?: boolean };

/** What a call cost. */
export interface Bill {
  cost: Cost;
  /** The tokens billed beyond the request's limit, and the dollars above their price. Missing if there was no answer. */
  overrun?: Cost;
}

/** Thinking varies from call to call, so this many times the largest overrun so far is reserved. */
const OVERRUN_MARGIN = 4;

/** A run's spending, over all its stages, attempts and workers. A call is charged before it is sent. */
export class Budget {
  readonly #ledger: Ledger;
  #overruns: Record<string, Cost> | undefined;
  readonly #calls = new Map<string, { inFlight: number; answered: number }>();
  readonly #inFlight = new Set<Promise<unknown>>();

  constructor(
    ledger: string,
    /** They may be raised while the run goes on. */
    public limits: Limits,
    { shared = false } = {},
  ) {
    this.#ledger = new Ledger(ledger, shared);
  }

  /** With the calls in flight at their reserved cost. */
  get spent(): Usage {
    return this.#ledger.committed;
  }

  /**
   * Reserves the most that a call can cost, sends it, and gives back what it did not use. Some providers bill more
   * than a request's limit and their price allow. So `atMostWith` takes a margin, which is learnt from each agent's answers.
   */
  async spend<Result extends Bill>(
    agent: string,
    atMostWith: (margin: Cost) => Reservation,
    call: (reserved: Cost) => Promise<Result>,
    halt?: AbortSignal,
  ): Promise<Result> {
    const calls = this.#calls.get(agent) ?? { inFlight: 0, answered: 0 };
    this.#calls.set(agent, calls);
    const reservation = (): Reservation =>
      atMostWith(mapValues(this.overruns[agent] ?? NOTHING, (most) => OVERRUN_MARGIN * most));
    // Until the margin is known, only a few calls are in flight at once.
    const marginUnknown = (): boolean => this.#limitsSize && calls.inFlight >= Math.max(1, calls.answered);
    const mustWait = (): boolean =>
      this.#inFlight.size > 0 && (marginUnknown() || this.#shortfall(reservation()) !== undefined);
    const trySending = (): { settled: Promise<Result>; finished: Promise<unknown> } | undefined => {
      if (mustWait()) return undefined;
      halt?.throwIfAborted();
      const atMost = reservation();
      this.#reserve(atMost);
      calls.inFlight++;
      const settled = call(atMost).then((result) => {
        this.#ledger.settle(atMost, result.cost);
        if (result.overrun) {
          calls.answered++;
          this.#learn(agent, result.overrun);
        }
        return result;
      });
      const finished: Promise<unknown> = settled
        .catch(() => {})
        .then(() => {
          calls.inFlight--;
          this.#inFlight.delete(finished);
        });
      this.#inFlight.add(finished);
      return { settled, finished };
    };
    for (;;) {
      while (mustWait()) await Promise.race(this.#inFlight);
      const sent = await this.#ledger.inTurn(trySending);
      if (!sent) continue;
      await sent.finished;
      if (this.#inFlight.size === 0) await this.#writeBills();
      return sent.settled;
    }
  }

  #reserve(cost: Reservation): void {
    const refusal = this.#refusal(cost);
    if (refusal) throw new BudgetSpent(refusal);
    const isLimited = Object.values(this.limits).some((limit) => limit !== undefined);
    this.#ledger.reserve(cost, { isPriced: cost.isPriced, durably: isLimited });
  }

  /** With no call in flight, no further reservation may come to take the bills with it. */
  async #writeBills(): Promise<void> {
    await this.#ledger
      .inTurn(() => this.#ledger.writeBills())
      .catch((error) => {
        if (!isDiskFull(error)) throw error;
      });
  }

  get #limitsSize(): boolean {
    return this.limits.max_cost !== undefined || this.limits.max_total_tokens !== undefined;
  }

  /** The largest overrun of each agent. It is stored, or each resumed run would overshoot again. */
  private get overruns(): Record<string, Cost> {
    this.#overruns ??= readJson(`${this.#ledger.file}.overruns`) ?? {};
    return this.#overruns as Record<string, Cost>;
  }

  #learn(agent: string, overrun: Cost): void {
    const known = this.overruns[agent] ?? NOTHING;
    if (overrun.tokens <= known.tokens && overrun.dollars <= known.dollars) return;
    // Other workers may have learnt of other agents.
    this.#overruns = { ...readJson(`${this.#ledger.file}.overruns`), ...this.overruns };
    this.overruns[agent] = mapValues(known, (most, unit) => Math.max(most, overrun[unit]));
    ifThereIsRoom(() => writeJson(`${this.#ledger.file}.overruns`, this.overruns));
  }

  #refusal(cost: Cost): string | undefined {
    const { spent } = this;
    const { max_calls = Number.POSITIVE_INFINITY } = this.limits;
    if (spent.calls >= max_calls) return `The budget of ${max_calls} calls is spent. Give resume a higher --max-calls.`;
    return this.#shortfall(cost);
  }

  /** Why a call cannot be afforded, counting those in flight at their reserved cost. */
  #shortfall({ tokens, dollars }: Cost): string | undefined {
    const { spent } = this;
    const { max_total_tokens = Number.POSITIVE_INFINITY, max_cost = Number.POSITIVE_INFINITY } = this.limits;
    if (spent.tokens + tokens > max_total_tokens)
      return `${spent.tokens} tokens are spent, and the next call could pass ${max_total_tokens}. Give resume a higher --max-total-tokens.`;
    if (dollars > 0 && spent.dollars + dollars > max_cost)
      return `$${spent.dollars.toFixed(4)} is spent, and the next call could pass $${max_cost}. Give resume a higher --max-cost.`;
    return undefined;
  }
}
