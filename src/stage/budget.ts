import { appendFileSync } from 'node:fs';
import { mapValues, sumBy } from 'es-toolkit';
import { z } from 'zod';
import { BudgetSpent, ifThereIsRoom } from '../lib/errors.js';
import { readJson, writeJson } from '../lib/json.js';
import { entryLine, readEntries, readOn, sizeOf } from '../lib/lines.js';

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
export type Spending = Cost & { calls: number };

/** What a call cost. */
export interface Bill {
  cost: Cost;
  /** The tokens billed beyond the request's limit, and the dollars above their price. Missing if there was no answer. */
  overrun?: Cost;
}

/** Thinking varies from call to call, so this many times the largest overrun so far is reserved. */
const OVERRUN_MARGIN = 4;

type Charge = [calls: number, tokens: number, dollars: number];

/** What the charges up to one byte of a ledger add up to. A long run's ledger takes seconds to read whole. */
interface Subtotal {
  end: number;
  spent: Spending;
}

const SUBTOTAL_EVERY_BYTES = 32_768;
const subtotalFile = (ledger: string): string => `${ledger}.subtotal`;
const subtotalOf = (ledger: string): Subtotal =>
  readJson(subtotalFile(ledger)) ?? { end: 0, spent: { calls: 0, tokens: 0, dollars: 0 } };

function plus({ calls, tokens, dollars }: Spending, charges: Charge[]): Spending {
  const total = (index: 0 | 1 | 2): number => sumBy(charges, (charge) => charge[index]);
  return { calls: calls + total(0), tokens: tokens + total(1), dollars: dollars + total(2) };
}

export function readSpending(ledger: string): Spending {
  const { end, spent } = subtotalOf(ledger);
  return plus(spent, readEntries(ledger, end));
}

export function keepSubtotal(ledger: string): void {
  const last = subtotalOf(ledger);
  if (sizeOf(ledger) - last.end < SUBTOTAL_EVERY_BYTES) return;
  const { entries, end } = readOn<Charge>(ledger, last.end);
  writeJson(subtotalFile(ledger), { end, spent: plus(last.spent, entries) });
}

/** A run's spending, over all its stages and attempts. A call is charged before it is sent. */
export class Budget {
  #spent: Spending | undefined;
  #overruns: Record<string, Cost> | undefined;
  #unwritten = '';
  readonly #calls = new Map<string, { inFlight: number; answered: number }>();
  readonly #inFlight = new Set<Promise<unknown>>();

  constructor(
    private readonly ledger: string,
    private readonly limits: Limits,
  ) {}

  /** Read on first use, since an earlier attempt may still be spending while this one waits for its lock. */
  get spent(): Spending {
    this.#spent ??= readSpending(this.ledger);
    return this.#spent;
  }

  /**
   * Reserves the most that a call can cost, sends it, and gives back what it did not use. Some providers bill more
   * than a request's limit and their price allow. So `atMostWith` takes a margin, which is learnt from each agent's answers.
   */
  async spend<Result extends Bill>(
    agent: string,
    atMostWith: (margin: Cost) => Cost,
    call: (reserved: Cost) => Promise<Result>,
    halt?: AbortSignal,
  ): Promise<Result> {
    const calls = this.#calls.get(agent) ?? { inFlight: 0, answered: 0 };
    this.#calls.set(agent, calls);
    const reservation = (): Cost =>
      atMostWith(mapValues(this.overruns[agent] ?? NOTHING, (most) => OVERRUN_MARGIN * most));
    // Until the margin is known, only a few calls are in flight at once.
    const marginUnknown = (): boolean => this.#limitsSize && calls.inFlight >= Math.max(1, calls.answered);
    while ((marginUnknown() || this.#shortfall(reservation())) && this.#inFlight.size > 0)
      await Promise.race(this.#inFlight);
    halt?.throwIfAborted();
    const atMost = reservation();
    const { max_calls = Number.POSITIVE_INFINITY } = this.limits;
    if (this.spent.calls >= max_calls) {
      throw new BudgetSpent(`The budget of ${max_calls} calls is spent. Give resume a higher --max-calls.`);
    }
    const shortfall = this.#shortfall(atMost);
    if (shortfall) throw new BudgetSpent(shortfall);
    this.#charge([1, atMost.tokens, atMost.dollars]);
    calls.inFlight++;
    const settled = call(atMost).then((result) => {
      this.#refund([0, result.cost.tokens - atMost.tokens, result.cost.dollars - atMost.dollars]);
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
    await finished;
    if (this.#inFlight.size === 0 && this.#unwritten) ifThereIsRoom(() => this.#write('', false));
    return settled;
  }

  get #limitsSize(): boolean {
    return this.limits.max_cost !== undefined || this.limits.max_total_tokens !== undefined;
  }

  /** The largest overrun of each agent. It is stored, or each resumed run would overshoot again. */
  private get overruns(): Record<string, Cost> {
    this.#overruns ??= readJson(`${this.ledger}.overruns`) ?? {};
    return this.#overruns as Record<string, Cost>;
  }

  #learn(agent: string, overrun: Cost): void {
    const known = this.overruns[agent] ?? NOTHING;
    if (overrun.tokens <= known.tokens && overrun.dollars <= known.dollars) return;
    this.overruns[agent] = mapValues(known, (most, unit) => Math.max(most, overrun[unit]));
    ifThereIsRoom(() => writeJson(`${this.ledger}.overruns`, this.overruns));
  }

  /** Why a call cannot be afforded, counting those in flight at their reserved cost. */
  #shortfall({ tokens, dollars }: Cost): string | undefined {
    const { max_total_tokens = Number.POSITIVE_INFINITY, max_cost = Number.POSITIVE_INFINITY } = this.limits;
    const { spent } = this;
    if (spent.tokens + tokens > max_total_tokens)
      return `${spent.tokens} tokens are spent, and the next call could pass ${max_total_tokens}. Give resume a higher --max-total-tokens.`;
    if (dollars > 0 && spent.dollars + dollars > max_cost)
      return `$${spent.dollars.toFixed(4)} is spent, and the next call could pass $${max_cost}. Give resume a higher --max-cost.`;
    return undefined;
  }

  #charge(charge: Charge): void {
    const isLimited = Object.values(this.limits).some((limit) => limit !== undefined);
    this.#write(entryLine(charge), isLimited);
    this.#spent = plus(this.spent, [charge]);
  }

  /** A refund is buffered until the next write. If a crash loses it, the spending is only overstated. */
  #refund(refund: Charge): void {
    this.#spent = plus(this.spent, [refund]);
    this.#unwritten += entryLine(refund);
  }

  #write(line: string, flush: boolean): void {
    const lines = this.#unwritten + line;
    this.#unwritten = '';
    appendFileSync(this.ledger, lines, { flush });
  }
}
