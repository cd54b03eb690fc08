// Intervals over training seeds and deals. docs/sweeps.md gives the method, and bench/statistics its coverage.

import { mean, meanBy, sum, sumBy } from 'es-toolkit';
import jStat from 'jstat';
import type { Count } from '../../lib/intervals.js';

const ALPHA = 0.05;

/** A value, and how far its 95% interval reaches to either side. */
export interface Margins {
  value: number;
  below: number;
  above: number;
}

/** One run's result. Its margins cover the luck of its deals alone. */
export interface Measured extends Margins {
  /** The share of its deals that had no result. */
  gaps: number;
  /** Whether other seeds are tested on these very games, as in the offline test. */
  sameDeals?: boolean;
}

const normalQuantile = (alpha: number): number => jStat.normal.inv(1 - alpha / 2, 0, 1);

/**
 * The mean over seeds. Each seed trains and deals afresh, so the spread between seeds holds both kinds of luck, and gives
 * Student's interval. Seeds can agree by chance, so the interval is never narrower than the deals alone would make it.
 * It is widened, after Bonferroni, so that `comparisons` such intervals all hold together.
 */
export function overSeeds(seeds: Measured[], comparisons = 1): Margins {
  const [count, alpha] = [seeds.length, ALPHA / comparisons];
  const value = meanBy(seeds, (seed) => seed.value);
  const variance = count > 1 ? sumBy(seeds, (seed) => (seed.value - value) ** 2) / (count - 1) : 0;
  const bySeeds = count > 1 ? jStat.studentt.inv(1 - alpha / 2, count - 1) * Math.sqrt(variance / count) : 0;
  // One run's margins allow for its missing deals, but that doubt does not shrink with more seeds as luck does.
  const gaps = count > 1 ? mean(seeds.map((seed) => seed.gaps)) : 0;
  const margin = (side: 'below' | 'above'): number => {
    const margins = seeds.map((seed) => (seed[side] * normalQuantile(alpha)) / normalQuantile(ALPHA));
    // The luck of games that every seed meets is not in their spread, and does not average out.
    if (seeds.some(({ sameDeals }) => sameDeals)) return Math.hypot(bySeeds, mean(margins)) + gaps;
    return Math.max(bySeeds, Math.hypot(...margins) / count) + gaps;
  };
  return { value, below: margin('below'), above: margin('above') };
}

/** Newcombe's interval for a difference, from the intervals of its two terms. */
export function difference(one: Margins, other: Margins, correlation = 0): Margins {
  const margin = (ours: number, theirs: number): number =>
    Math.sqrt(ours ** 2 + theirs ** 2 - 2 * correlation * ours * theirs);
  return {
    value: one.value - other.value,
    below: margin(one.below, other.above),
    above: margin(one.above, other.below),
  };
}

/** Two runs' difference on one seed, paired deal by deal where they had the same deals. */
export const pairedDifference = (one: Measured, other: Measured, correlation: number): Measured => ({
  // Missing deals may have gone one way for one run, and the other way for the other.
  ...difference(one, other, one.gaps + other.gaps > 0 ? 0 : correlation),
  gaps: one.gaps + other.gaps,
  sameDeals: one.sameDeals,
});

/** By deal, the counts behind a rate. */
export type DealCounts = Map<number, Count>;

function residualsOf(deals: DealCounts): Map<number, number> {
  const counts = [...deals.values()];
  const rate = sumBy(counts, ([hits]) => hits) / (sumBy(counts, ([, chances]) => chances) || 1);
  return new Map([...deals].map(([deal, [hits, chances]]) => [deal, hits - rate * chances]));
}

/** Of two rates, through the deals that they share. Two imaginary deals that disagree keep a small sample from looking certain. */
export function correlationOf(one: DealCounts, other: DealCounts): number {
  if (one.size === 0 || other.size === 0) return 0;
  const [ours, theirs] = [residualsOf(one), residualsOf(other)];
  const squares = (residuals: Map<number, number>): number => sumBy([...residuals.values()], (each) => each ** 2) + 0.5;
  const products = sum([...ours].map(([deal, residual]) => residual * (theirs.get(deal) ?? 0))) - 0.5;
  return products / Math.sqrt(squares(ours) * squares(theirs));
}
