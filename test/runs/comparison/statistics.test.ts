import { range } from 'es-toolkit';
import { expect, test } from 'vitest';
import { simulateDetection, simulateSweeps } from '../../../bench/statistics/sweeps.js';
import { detectableWith, pairsToDetect } from '../../../src/evaluation/power.js';
import { correlationOf, overSeeds, pairedDifference } from '../../../src/runs/comparison/statistics.js';

const seed = (value, margin = 0.01, gaps = 0) => ({ value, below: margin, above: margin, gaps });
const deals = (wins, first = 0) => new Map(wins.map((won, deal) => [first + deal, [won, 1]]));

test("seeds that differ give Student's interval, widened for the number of comparisons", () => {
  const seeds = [seed(0.5), seed(0.6), seed(0.7)];
  // From a table of t with 2 degrees of freedom, at 0.975 and at 0.995.
  expect(overSeeds(seeds).above).toBeCloseTo((4.303 * 0.1) / Math.sqrt(3), 3);
  expect(overSeeds(seeds, 5).below).toBeCloseTo((9.925 * 0.1) / Math.sqrt(3), 3);
});

test('seeds that happen to agree leave the luck of the deals, and deals with no result do not average out', () => {
  expect(overSeeds(Array(4).fill(seed(0.6, 0.1))).below).toBeCloseTo(0.05);
  expect(overSeeds(Array(4).fill(seed(0.6, 0.1, 0.08))).below).toBeGreaterThan(0.08);
  expect(overSeeds([{ value: 1, below: 0.2, above: 0, gaps: 0 }])).toMatchObject({
    below: expect.closeTo(0.2),
    above: 0,
  });
});

test('two runs that win the same deals are compared more exactly than two on other deals, but never with certainty', () => {
  const wins = range(100).map((deal) => deal % 2);
  const [same, other] = [deals(wins), deals(wins, 1000)].map(
    (theirs) => pairedDifference(seed(0.5, 0.1), seed(0.5, 0.1), correlationOf(deals(wins), theirs)).above,
  );
  expect([same, other]).toEqual([expect.closeTo(0.028, 3), expect.closeTo(0.143, 3)]);
});

test.each([2, 3, 5])("on %i seeds, intervals hold the truth when one run's own would not", (seeds) => {
  const found = simulateSweeps({ trials: 400, seeds, variants: 3, deals: 60, training: 0.1, dealLuck: 0.1 });
  expect(Math.min(found.mean_covered, found.all_differences_covered)).toBeGreaterThan(0.92);
  expect(found.covered_by_one_run).toBeLessThan(0.75);
});

test('a real effect is found', () => {
  const sweep = { trials: 100, seeds: 5, variants: 3, deals: 150, training: 0.02, effect: 0.15 };
  expect(simulateSweeps(sweep).effect_found).toBeGreaterThan(0.9);
});

test('the size that --detect chooses finds its difference four times in five', () => {
  expect([pairsToDetect(0.05), detectableWith(1570) <= 0.05]).toEqual([1570, true]);
  expect(simulateDetection({ trials: 600, difference: 0.2 })).toBeCloseTo(0.8, 1);
});

test('more seeds on the same human games do not make those games more', () => {
  expect(overSeeds(Array(5).fill({ ...seed(0.6, 0.1), sameDeals: true })).below).toBeCloseTo(0.1);
});
