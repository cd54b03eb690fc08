import { range } from 'es-toolkit';
import { expect, test } from 'vitest';
import { Random } from '../../src/games/random.js';
import { evidenceIn, judgeFork } from '../../src/labels/fork-test.js';

const winning = (wins, rounds) => range(rounds).map((round) => Number(round < wins));

/** The exact chance of each result, and the rounds expected, when the two sides win with these chances. */
function chancesOf(given, others, mostRounds) {
  const totals = { better: 0, worse: 0, flat: 0, rounds: 0 };
  const steps = [0, 1].flatMap((a) => [0, 1].map((b) => [a, b, (a ? given : 1 - given) * (b ? others : 1 - others)]));
  for (let [open, rounds] = [new Map([['0,0', 1]]), 1]; open.size > 0; rounds++) {
    const reached = new Map();
    for (const [state, chance] of open) {
      const [wins, theirs] = state.split(',').map(Number);
      totals.rounds += chance;
      for (const [a, b, step] of steps) {
        const next = `${wins + a},${theirs + b}`;
        reached.set(next, (reached.get(next) ?? 0) + chance * step);
      }
    }
    for (const [state, chance] of reached) {
      const [wins, theirs] = state.split(',').map(Number);
      const result = judgeFork({ given: winning(wins, rounds), others: winning(theirs, rounds) }, mostRounds);
      if (!result) continue;
      totals[result] += chance;
      reached.delete(state);
    }
    open = reached;
  }
  return totals;
}

test.each([4, 5, 8, 12, 16, 17, 20, 21, 32, 42, 64])(
  'with at most %i rounds, equal answers get a label in at most 5% of forks, at any chance of winning',
  (mostRounds) => {
    for (const chance of [0.05, 0.15, 0.25, 0.35, 0.5]) {
      const { better, worse, flat } = chancesOf(chance, chance, mostRounds);
      expect(better + worse + flat).toBeCloseTo(1);
      expect(better + worse, `at ${chance}`).toBeLessThanOrEqual(0.05);
    }
  },
);

test('a fork stops after 4 rounds if one answer always wins, and after 2 if nothing changes the result', () => {
  expect(chancesOf(1, 0, 16)).toEqual({ better: 1, worse: 0, flat: 0, rounds: 4 });
  expect(chancesOf(0, 1, 16)).toMatchObject({ worse: 1, rounds: 4 });
  expect(chancesOf(0, 0, 16)).toMatchObject({ flat: 1, rounds: 2 });
});

test.each([
  ['wins, draws and losses', (random) => random.pick([-1, 0, 1])],
  ['continuous rewards', (random) => random.normal()],
])('equal answers with %s get a label in at most 5% of forks', (_what, draw) => {
  const random = new Random(1);
  const labelled = range(40_000).filter(() => {
    const evidence = { given: [], others: [] };
    while (!judgeFork(evidence, 16)) for (const rewards of Object.values(evidence)) rewards.push(draw(random));
    return judgeFork(evidence, 16) !== 'flat';
  });
  expect(labelled.length / 40_000).toBeLessThanOrEqual(0.05);
});

test('more rounds find smaller differences', () => {
  const [few, many] = [16, 64].map((mostRounds) => chancesOf(0.7, 0.4, mostRounds).better);
  expect(many).toBeGreaterThan(1.5 * few);
});

test('the scale of the rewards changes nothing', () => {
  for (const [wins, theirs] of range(7).flatMap((wins) => range(7).map((theirs) => [wins, theirs]))) {
    const judge = (scale) =>
      judgeFork({ given: winning(wins, 6).map(scale), others: winning(theirs, 6).map(scale) }, 16);
    expect(judge((won) => 0.3 * won - 7.1)).toBe(judge(Number));
  }
});

test('a stored fork with no other answer is not settled', () =>
  expect(judgeFork(evidenceIn([{ rewards: [] }]), 16)).toBeUndefined());
