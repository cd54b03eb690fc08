import { groupBy, meanBy } from 'es-toolkit';
import { beforeAll, expect, test } from 'vitest';
import { packagePath } from '../../../src/lib/package.js';
import { runIn, tinyRun } from '../../support/online.js';
import { stageContext } from '../../support/workspace.js';

// Its answers have a schema, so even a model that knows nothing makes legal moves.
const NIM = { module: packagePath('templates/game/game.ts') };
const [UPDATES, TASKS] = [4, 8];
let cli;
let result;
let episodes;

beforeAll(async () => {
  const earlier_versions = { share: 0.5, every: 1, kept: 2 };
  const grpo = {
    self_play: true,
    earlier_versions,
    updates: UPDATES,
    tasks: TASKS,
    group_size: 2,
    staleness: 0,
    resample: 6,
  };
  ({ cli, result } = await runIn(tinyRun(NIM, grpo)));
  episodes = await cli.sql('FROM episodes');
});

test("one model learns both sides, each against that side's own baseline", async () => {
  const groups = Object.values(
    groupBy(
      episodes.filter(({ trained }) => trained),
      ({ task_id }) => task_id,
    ),
  );
  expect(new Set(groups.map((group) => group.map(({ side }) => side).join()))).toEqual(
    new Set(['first,first', 'second,second']),
  );
  for (const group of groups)
    for (const { reward, advantage } of group)
      expect(Math.sign(advantage)).toBe(Math.sign(reward - meanBy(group, ({ reward }) => reward)));
  expect(result.online.learners).toHaveLength(1);
  expect(result.evaluations[0].metrics.map(({ metric }) => metric)).toContain('win_rate_second');
});

test('groups with no signal are replaced by fresh tasks, and are not trained on', () => {
  for (const update of Object.values(groupBy(episodes, ({ update }) => update))) {
    const trained = update.filter(({ trained }) => trained);
    expect(new Set(trained.map(({ task_id }) => task_id.split('/')[0])).size).toBe(TASKS);
  }
  const replaced = episodes.filter(({ trained }) => !trained);
  expect([replaced.length > 0, replaced.filter(({ advantage }) => advantage !== 0)]).toEqual([true, []]);
  expect(
    meanBy(
      episodes.filter(({ trained }) => trained),
      ({ advantage }) => Number(advantage !== 0),
    ),
  ).toBeGreaterThan(0.8);
});

test('the last few earlier versions play with their own weights, and their turns are not learnt from', async () => {
  const { model } = result.online.learners[0];
  const met = await cli.sql(
    `SELECT DISTINCT update, agent, turns.model AS served FROM episodes JOIN seats USING (game_id) JOIN turns USING (game_id, seat)
     WHERE agent <> episodes.model AND update = ${UPDATES} ORDER BY agent`,
  );
  expect(met).toEqual(
    [1, 2].map((version) => ({ update: UPDATES, agent: `${model}-v${version}`, served: `${model}@${version}` })),
  );
  expect(await cli.sql('SELECT DISTINCT agent FROM samples JOIN seats USING (game_id, seat)')).toEqual([
    { agent: model },
  ]);
  expect(await cli.sql('SELECT DISTINCT agent FROM episodes JOIN seats USING (game_id, side)')).toEqual([
    { agent: model },
  ]);
});

test('it is validated on both sides against its starting point', async () => {
  const { model } = result.online.learners[0];
  const seated = await cli.sql(
    "SELECT DISTINCT side, agent FROM seats JOIN games USING (game_id) WHERE source = 'validation' ORDER BY ALL",
  );
  expect(seated).toEqual(
    ['first', 'second'].flatMap((side) => [model, `${model}-v0`].map((agent) => ({ side, agent }))),
  );
});

test.each([
  [{ self_play: true, learners: ['first'] }, 'one model learns every side'],
  [{ opponent: 'random', earlier_versions: {} }, 'these are for self_play: true'],
])('%j is refused', (grpo, message) => expect(() => stageContext({ game: NIM, grpo })).toThrow(message));
