import { expect, test } from 'vitest';
import { simulatePromotions } from '../../bench/statistics/simulations.js';

test.each([0, 1])(
  'a candidate that is no better is promoted under one time in twenty, with sides that matter by %d',
  (sideAdvantage) =>
    expect(simulatePromotions({ trials: 300, winRate: 0.5, sideAdvantage, pairsPerLook: 20 }).promoted).toBeLessThan(
      0.05,
    ),
);

test('a plainly better candidate is promoted early, and a worse one is given up on early', () => {
  const [better, worse] = [0.65, 0.4].map((winRate) => simulatePromotions({ trials: 100, winRate }));
  expect([better.promoted, worse.promoted]).toEqual([1, 0]);
  expect(Math.max(better.mean_pairs, worse.mean_pairs)).toBeLessThan(110);
});
