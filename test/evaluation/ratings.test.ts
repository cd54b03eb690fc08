import { meanBy, range } from 'es-toolkit';
import { expect, test } from 'vitest';
import { simulateRatings } from '../../bench/statistics/simulations.js';
import { rate } from '../../src/evaluation/ratings.js';
import { Random } from '../../src/games/random.js';

test('ratings recover the order of players of known strength at mixed tables, and their intervals cover the truth', () => {
  const { order_recovered, coverage, advantage_coverage } = simulateRatings({ trials: 60, games: 1000 });
  expect(order_recovered).toBeGreaterThan(0.9);
  expect(coverage).toBeGreaterThan(0.91);
  expect(coverage).toBeLessThan(0.985);
  expect(advantage_coverage).toBeGreaterThan(0.86);
});

const games = (home, away, wins, count) =>
  range(count).map((index) => ({
    deal: `${home}${away}${index}`,
    board: 'b',
    home: [home],
    away: [away],
    score: Number(index < wins),
  }));

test.each([2, 4, 8])('the intervals of %i deals, each played from both sides, cover the truth', (deals) => {
  const random = new Random('few deals', deals);
  const wins = (edge) => Number(random.chance(1 / (1 + 10 ** (-edge / 400))));
  const coverage = meanBy(range(200), () => {
    const results = range(deals).flatMap((deal) => [
      { deal, board: 'b', home: ['a'], away: ['b'], score: wins(100 - 140) },
      { deal, board: 'b', home: ['b'], away: ['a'], score: wins(-100 - 140) },
    ]);
    const { rating_low, rating_high } = rate(results, 'b').agents.find(({ agent }) => agent === 'a');
    return Number(rating_low <= 100 && rating_high >= 100);
  });
  expect(coverage).toBeGreaterThan(0.92);
});

test('a side’s advantage is not taken for skill', () => {
  const { agents, advantages } = rate([
    ...games('a', 'b', 720, 900),
    ...games('b', 'a', 80, 100),
    ...games('a', 'a', 0, 500),
  ]);
  for (const { rating } of agents) expect(Math.abs(rating)).toBeLessThan(2);
  expect(advantages[0].rating).toBeCloseTo(400 * Math.log10(4), -1);
});

test('an agent who never lost is not rated with certainty, and agents who never met are rated apart', () => {
  const even = (one, other) => [...games(one, other, 250, 500), ...games(other, one, 250, 500)];
  const { agents } = rate([...even('a', 'b'), ...even('c', 'd'), ...games('unbeaten', 'a', 3, 3)], 'a');
  const width = Object.fromEntries(
    agents.map(({ agent, rating_low, rating_high }) => [agent, rating_high - rating_low]),
  );
  expect(width.b).toBeLessThan(60);
  expect(agents.map(({ agent, group }) => `${group} ${agent}`).sort()).toEqual([
    '1 a',
    '1 b',
    '1 unbeaten',
    '2 c',
    '2 d',
  ]);
  expect(width.unbeaten).toBeGreaterThan(300);
  expect(width.unbeaten).toBeLessThan(2000);
});
