import { appendFileSync } from 'node:fs';
import { sumBy } from 'es-toolkit';
import { readJson, writeJson } from '../lib/json.js';
import { entryLine, readEntries, readOn, readToEnd, sizeOf } from '../lib/lines.js';
import { whileLocked } from '../lib/shared-file.js';

export interface Spending {
  calls: number;
  tokens: number;
  dollars: number;
}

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

/** The file of a run's charges and refunds, to which each of its workers adds. */
export class Ledger {
  #read: Subtotal | undefined;
  readonly #refunds: Charge[] = [];

  constructor(
    readonly file: string,
    /** Whether other workers may be adding to it. */
    private readonly shared: boolean,
  ) {}

  /** Other workers' charges are included as of this worker's last turn. */
  get spent(): Spending {
    return plus((this.#read ?? this.#readOn()).spent, this.#refunds);
  }

  /** Does some work with the whole ledger read, while no other worker adds to it. `write` is called within this. */
  async inTurn<Result>(work: () => Result): Promise<Result> {
    if (!this.shared) return work();
    return whileLocked(this.file, () => {
      this.#readOn();
      return work();
    });
  }

  write(charges: Charge[], { durably = false } = {}): void {
    const { end, spent } = this.#read ?? this.#readOn();
    const entries = [...this.#refunds.splice(0), ...charges];
    const lines = entries.map(entryLine).join('');
    // If it fails, as on a full disk, what it did write is read again.
    this.#read = undefined;
    appendFileSync(this.file, lines, { flush: durably });
    this.#read = { end: end + lines.length, spent: plus(spent, entries) };
  }

  /** It waits for the next write. If a crash loses it, the spending is only overstated. */
  refund(refund: Charge): void {
    this.#refunds.push(refund);
  }

  #readOn(): Subtotal {
    const last = this.#read ?? subtotalOf(this.file);
    const { entries, end } = readToEnd<Charge>(this.file, last.end);
    this.#read = { end, spent: plus(last.spent, entries) };
    return this.#read;
  }
}
