import { expect, test } from 'vitest';
import { evaluate } from '../../src/evaluation/evaluate.js';
import { verdictOn } from '../../src/evaluation/verdict.js';
import { GAME } from '../support/games.js';
import { stageContext } from '../support/workspace.js';

const metric = (name, better, difference, margin) => ({
  metric: name,
  better,
  value: 0.5 + difference,
  baseline_value: 0.5,
  diff_low: difference - margin,
  diff_high: difference + margin,
});
const WINS = metric('win_rate', 'higher', 0.3, 0.1);

test.each([
  [metric('aim', 'higher', -0.1, 0.05), ' The candidate is worse in aim (−10.0 points).'],
  [metric('slips', 'lower', 0.02, 0.01), ' The candidate is worse in slips (+2.0 points).'],
  [
    metric('aim', 'higher', -0.1, 0.2),
    ' The candidate may be worse in aim (−10.0 points), though that is within noise.',
  ],
  [metric('aim', 'higher', -0.02, 0.2), ''],
  [metric('slips', 'lower', -0.1, 0.05), ''],
  [metric('bluffs', null, -0.1, 0.05), ''],
])('a winner with %j is told of it as "%s"', (other, said) =>
  expect(verdictOn([WINS, other])).toBe(verdictOn([WINS]) + said),
);

test('random play is found to abstain more than a script, from the stored rows too', async () => {
  const context = stageContext({ game: GAME });
  const { metrics } = await evaluate(context, { candidate: 'random', baseline: 'sensible', pairs: 30 });
  expect(verdictOn(metrics)).toMatch(/is worse in .*votes_on_wolves \(−.*abstentions \(\+/);
  expect(verdictOn(await context.workspace.query('FROM evaluations'))).toBe(verdictOn(metrics));
});
