import { appendFileSync } from 'node:fs';
import { round, sumBy } from 'es-toolkit';
import { readJson, writeJson } from '../lib/json.js';
import { entryLine, readEntries, readOn, readToEnd, sizeOf } from '../lib/lines.js';
import { whileLocked } from '../lib/shared-file.js';

export interface Usage {
  calls: number;
  tokens: number;
  dollars: number;
}

/** What a run's calls have cost. `calls` counts all that were sent. */
export interface Spending extends Usage {
  /** Calls that have no answer, being in flight or cut off, and the most that they can cost. The budget counts that too. */
  reserved: Usage;
  /** Calls to agents with no price, which add nothing to `dollars`. */
  unpriced_calls: number;
}

/** The numbers of a line. The first three are what the budget counts, and the next three the part that is only reserved. */
const COLUMNS = ['calls', 'tokens', 'dollars', 'open_calls', 'open_tokens', 'open_dollars', 'unpriced_calls'] as const;
type Totals = Record<(typeof COLUMNS)[number], number>;
type Line = number[];

/** What the lines up to one byte of a ledger add up to. A long run's ledger takes seconds to read whole. */
interface Subtotal {
  end: number;
  spent: Partial<Totals>;
}

const SUBTOTAL_EVERY_BYTES = 32_768;
const subtotalFile = (ledger: string): string => `${ledger}.subtotal`;
const subtotalOf = (ledger: string): Subtotal => readJson(subtotalFile(ledger)) ?? { end: 0, spent: {} };

const plus = (totals: Partial<Totals>, lines: Line[]): Totals =>
  Object.fromEntries(
    COLUMNS.map((name, index) => [name, (totals[name] ?? 0) + sumBy(lines, (line) => line[index] ?? 0)]),
  ) as Totals;

export function readSpending(ledger: string): Spending {
  const { end, spent } = subtotalOf(ledger);
  const { calls, tokens, dollars, open_calls, open_tokens, open_dollars, unpriced_calls } = plus(
    spent,
    readEntries(ledger, end),
  );
  const exactly = (sum: number): number => Math.abs(round(sum, 9));
  return {
    calls,
    tokens: tokens - open_tokens,
    dollars: exactly(dollars - open_dollars),
    reserved: { calls: open_calls, tokens: open_tokens, dollars: exactly(open_dollars) },
    unpriced_calls,
  };
}

export function keepSubtotal(ledger: string): void {
  const last = subtotalOf(ledger);
  if (sizeOf(ledger) - last.end < SUBTOTAL_EVERY_BYTES) return;
  const { entries, end } = readOn<Line>(ledger, last.end);
  writeJson(subtotalFile(ledger), { end, spent: plus(last.spent, entries) });
}

type Cost = Omit<Usage, 'calls'>;

/** The file of a run's reservations and bills, to which each of its workers adds. */
export class Ledger {
  #read: Subtotal | undefined;
  /** What has been read, and what this worker has written since. */
  #known: Partial<Totals> | undefined;
  readonly #bills: Line[] = [];

  constructor(
    readonly file: string,
    /** Whether other workers may be adding to it. */
    private readonly shared: boolean,
  ) {}

  /** With what is reserved. Other workers' calls are included as of this worker's last turn. */
  get committed(): Usage {
    return plus(this.#known ?? this.#readOn(), this.#bills);
  }

  /** Does some work with the whole ledger read, while no other worker adds to it. Writing is done within this. */
  async inTurn<Result>(work: () => Result): Promise<Result> {
    if (!this.shared) return work();
    return whileLocked(this.file, () => {
      this.#readOn();
      return work();
    });
  }

  reserve({ tokens, dollars }: Cost, { isPriced = true, durably = false }): void {
    this.#write([[1, tokens, dollars, 1, tokens, dollars, Number(!isPriced)]], durably);
  }

  /** It waits for the next write. If a crash loses it, the call stays reserved. */
  settle(reserved: Cost, { tokens, dollars }: Cost): void {
    this.#bills.push([
      0,
      tokens - reserved.tokens,
      dollars - reserved.dollars,
      -1,
      -reserved.tokens,
      -reserved.dollars,
    ]);
  }

  writeBills(): void {
    this.#write([], false);
  }

  #write(more: Line[], durably: boolean): void {
    const known = this.#known ?? this.#readOn();
    const lines = [...this.#bills.splice(0), ...more];
    // If it fails, as on a full disk, what it did write is read again.
    this.#known = undefined;
    appendFileSync(this.file, lines.map(entryLine).join(''), { flush: durably });
    this.#known = plus(known, lines);
  }

  #readOn(): Partial<Totals> {
    const last = this.#read ?? subtotalOf(this.file);
    const { entries, end } = readToEnd<Line>(this.file, last.end);
    this.#read = { end, spent: plus(last.spent, entries) };
    this.#known = this.#read.spent;
    return this.#known;
  }
}
