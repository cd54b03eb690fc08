import { InvalidArgumentError } from 'commander';
import { parse } from 'yaml';
import { pairsToDetect } from '../evaluation/power.js';
import type { Limits } from '../stage/budget.js';
import { type GameFilter, gameFilter } from '../store/selection.js';

/** The options that commands share. */
export interface Options {
  workspace: string;
  json?: boolean;
  config?: string;
  seed?: number;
  set?: Record<string, unknown>;
  dryRun?: boolean;
  name?: string;
  tag?: string[];
  maxCalls?: number;
  maxTotalTokens?: number;
  maxCost?: number;
}

export function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('Expected a whole number.');
  return Number(text);
}

export function decimal(text: string): number {
  if (!/^\d*\.?\d+$/.test(text)) throw new InvalidArgumentError('Expected a number, such as 0.6.');
  return Number(text);
}

export function dollars(text: string): number {
  if (!/^\$?\d*\.?\d+$/.test(text)) throw new InvalidArgumentError('Expected an amount in dollars, such as 2.50.');
  return Number(text.replace('$', ''));
}

const SECONDS_IN = { s: 1, m: 60, h: 3600, d: 86_400 };

/** In milliseconds. */
export function duration(text: string): number {
  const [, amount, unit] = /^([1-9]\d{0,5})([smhd])$/.exec(text) ?? [];
  if (!unit) throw new InvalidArgumentError('Expected a whole number and a unit, such as 90s, 30m, 6h or 1d.');
  return 1000 * Number(amount) * SECONDS_IN[unit as keyof typeof SECONDS_IN];
}

export function moment(text: string): string {
  const { error } = gameFilter.shape.since.safeParse(text);
  if (error) throw new InvalidArgumentError('Expected a date such as 2026-03-31, or 2026-03-31T18:00:00Z.');
  return text;
}

export const oneMore = (text: string, earlier: string[] = []): string[] => [...earlier, text];

export function setting(text: string, earlier: Options['set']): Options['set'] {
  const [, key, value = ''] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (!key) throw new InvalidArgumentError('Expected KEY=VALUE, such as battle.games=50.');
  try {
    return { ...earlier, [key]: parse(value) };
  } catch {
    throw new InvalidArgumentError('Its value is not valid YAML.');
  }
}

export const limitsIn = ({ maxCalls, maxTotalTokens, maxCost }: Options): Limits =>
  given({ max_calls: maxCalls, max_total_tokens: maxTotalTokens, max_cost: maxCost });

/** Drops undefined values, so that an option that was not given overrides nothing. */
export const given = <Settings extends object>(settings: Settings): Partial<Settings> =>
  Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined)) as Partial<Settings>;

type FilterOptions = Pick<GameFilter, 'since' | 'until' | 'where'> & { batch?: string[]; agent?: string[] };

export const filterIn = ({ batch, agent, since, until, where }: FilterOptions): GameFilter =>
  given({ batches: batch, agents: agent, since, until, where });

/** Only a command's result goes to stdout. */
export function print({ json }: Options, value: unknown, forPeople: () => string): void {
  const text = json ? JSON.stringify(value, null, 2) : forPeople();
  if (text) process.stdout.write(`${text}\n`);
}

/** `KEY=A,B`, whose values are read as the items of a YAML list. */
export function varied(text: string, earlier: Record<string, unknown[]> = {}): Record<string, unknown[]> {
  const [, key, values] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
  if (!key) throw new InvalidArgumentError('Expected KEY=VALUE,VALUE, such as labels.rules=default,outcome.');
  const list = setting(`${key}=[${values}]`, {})?.[key] as unknown[];
  return { ...earlier, [key]: [...(earlier[key] ?? []), ...list] };
}

export const wholeNumbers = (text: string): number[] => text.split(',').map((each) => wholeNumber(each.trim()));

/** A difference in win rate, as the number of pairs that it takes to detect it. */
export function pairsForDifference(text: string): number {
  const difference = decimal(text);
  if (difference < 0.005 || difference >= 1)
    throw new InvalidArgumentError('Expected a share from 0.005 up, such as 0.05 for 5 points.');
  return pairsToDetect(difference);
}
