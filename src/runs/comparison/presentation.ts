// The words and cells of a comparison, which the terminal, the files and the page all show.

import { compact, groupBy, uniq } from 'es-toolkit';
import { between, count, money, percent, points } from '../../lib/figures.js';
import { costText } from '../wording.js';
import type { ComparedMetric, RunComparison } from './compare.js';

/** The metrics that a test is judged by, in order of preference. A test with none of them is judged by its first. */
const HEADLINES = ['last_episode_success', 'win_rate'];

export function headlineOf(metrics: ComparedMetric[]): ComparedMetric[] {
  return Object.values(groupBy(metrics, ({ test }) => test)).flatMap((ofTest) => {
    const names = ofTest.map(({ metric }) => metric);
    const headline = HEADLINES.find((name) => names.includes(name)) ?? names[0];
    return ofTest.filter(({ metric }) => metric === headline);
  });
}

const directionOf = ({ better, diff_low, diff_high }: ComparedMetric): 'better' | 'worse' | undefined => {
  const change = (diff_low ?? 0) > 0 ? 'higher' : (diff_high ?? 0) < 0 ? 'lower' : undefined;
  return change && better ? (change === better ? 'better' : 'worse') : undefined;
};

/** A sentence for each variant that differs from the baseline beyond noise, and one for those that do not. */
export function findingsOf({ baseline, metrics }: RunComparison): string[] {
  const compared = metrics.filter(({ difference }) => difference !== null);
  const manyTests = uniq(compared.map(({ test }) => test)).length > 1;
  const variants = uniq(compared.map(({ variant }) => variant)).map((name) => {
    const clauses = (['better', 'worse'] as const).map((direction) => {
      const found = compared.filter((row) => row.variant === name && directionOf(row) === direction);
      const items = found.map(
        ({ metric, test, difference }) => `${metric} (${points(difference ?? 0)}${manyTests ? `, ${test}` : ''})`,
      );
      return found.length > 0 && `${direction} in ${items.join(', ')}`;
    });
    return { name, finding: compact(clauses).join(', and ') };
  });
  const alike = variants.filter(({ finding }) => !finding).map(({ name }) => `"${name}"`);
  return compact([
    ...variants.map(({ name, finding }) => finding && `Against "${baseline}", "${name}" is ${finding}.`),
    alike.length > 0 && `These runs do not tell ${alike.join(' or ')} from "${baseline}".`,
  ]);
}

export const methodOf = ({ baseline, variants }: RunComparison): string =>
  `Intervals are at 95%, over seeds and deals. Differences are in points from "${baseline}"` +
  `${variants.length > 2 ? `, and their intervals are widened for ${variants.length - 1} comparisons` : ''}. ` +
  'Tokens and cost are those of one run by itself.';

const LONGEST_VALUE = 70;

/** A setting may be a whole prompt. The CSV file has all of it. */
function shortened(value: string): string {
  const letters = [...value.replace(/\s+/g, ' ')];
  const half = LONGEST_VALUE / 2;
  return letters.length > LONGEST_VALUE
    ? [...letters.slice(0, half), '…', ...letters.slice(-half)].join('')
    : letters.join('');
}

export interface Block {
  title: string;
  rows: string[][];
}

/** One block of rows for each test's metric. A variant's settings and cost stand beside it in the first block only. */
export function tableOfComparison({ baseline, variants, metrics }: RunComparison): {
  headings: string[];
  blocks: Block[];
} {
  const headline = headlineOf(metrics);
  const ordered = [...headline, ...metrics.filter((row) => !headline.includes(row))];
  const described = new Set<string>();
  const cellsOf = (row: ComparedMetric): string[] => {
    const { settings = {}, cost = null, unpriced } = variants.find(({ name }) => name === row.variant) ?? {};
    const own = variants.find(({ name }) => name === baseline)?.settings ?? {};
    const changed = Object.entries(settings).filter(([key, value]) =>
      row.variant === baseline ? value !== 'null' : own[key] !== value,
    );
    const about = [
      count(cost && Math.round(cost.tokens)),
      cost ? costText({ ...cost, unpriced_calls: Number(unpriced ?? 0) }) : money(null),
      changed.map(([key, value]) => `${key}=${shortened(value)}`).join('\n'),
    ];
    const isFirst = !described.has(row.variant);
    described.add(row.variant);
    return [
      row.variant,
      String(row.seeds.length),
      percent(row.value),
      between(row.value_low, row.value_high),
      row.difference === null ? '' : points(row.difference),
      row.difference === null ? '' : between(row.diff_low, row.diff_high, points),
      ...about.map((cell) => (isFirst ? cell : '')),
    ];
  };
  return {
    headings: ['variant', 'seeds', 'mean', '95% interval', 'difference', '95% interval', 'tokens', 'cost', 'settings'],
    blocks: Object.entries(groupBy(ordered, ({ test, metric }) => `${metric}, ${test}`)).map(([title, rows]) => ({
      title,
      rows: rows.map(cellsOf),
    })),
  };
}
