import { beforeAll, expect, test } from 'vitest';
import { battle } from '../../src/arena/battle.js';
import { buildDpoDataset } from '../../src/datasets/dpo.js';
import { buildRftDataset } from '../../src/datasets/rft.js';
import { buildSftDataset } from '../../src/datasets/sft.js';
import { extract } from '../../src/labels/extract.js';
import { overrule } from '../../src/labels/overrules.js';
import { packagePath } from '../../src/lib/package.js';
import { parseRequest } from '../../src/runs/request.js';
import { Workspace } from '../../src/store/workspace.js';
import { scratch, stageContext } from '../support/workspace.js';

const workspace = Workspace.create(scratch());
const contextWith = (settings) =>
  stageContext(
    { game: { module: packagePath('templates/game/game.ts') }, agents: { mine: { type: 'random' } }, ...settings },
    { workspace },
  );
const rowsOf = ({ dataset }) =>
  workspace.query(
    `SELECT r.*, agent, won, messages, response FROM dataset_rows r JOIN turns USING (game_id, turn) JOIN seats USING (game_id, seat)
     WHERE dataset_id = $dataset ORDER BY row_id`,
    { dataset },
  );
const OWN_WINS = "SELECT count(*) FROM turns JOIN seats USING (game_id, seat) WHERE won AND agent = 'mine'";

beforeAll(() =>
  battle(contextWith(), 'battle', {
    games: 60,
    concurrency: 4,
    seating: { pool: { mine: 1, random: 1 }, required: [] },
  }),
);

test("rejection sampling takes one agent's own winning turns as they were played, whatever the balance", async () => {
  const context = contextWith({ kto_dataset: { agents: ['mine'], balance: { label: { good: 0.5 } } } });
  await extract(context);
  const dataset = await buildRftDataset(context);
  const rows = await rowsOf(dataset);
  expect([dataset.objective, rows.length]).toEqual(['sft', ...(await workspace.values(OWN_WINS))]);
  for (const row of rows)
    expect(row).toMatchObject({
      agent: 'mine',
      won: true,
      prompt: row.messages,
      completion: row.response,
      label: null,
      copies: 1,
    });
  const splits =
    'SELECT max(n) FROM (SELECT count(DISTINCT split) AS n FROM dataset_rows WHERE dataset_id = $dataset GROUP BY game_id)';
  expect([dataset.held_out_rows > 0, await workspace.values(splits, { dataset: dataset.dataset })]).toEqual([
    true,
    [1],
  ]);
});

test("winners_only with an agent leaves out the opponent's wins", async () => {
  const rows = await rowsOf(
    await buildSftDataset(contextWith({ sft_dataset: { winners_only: true, agents: ['mine'] } })),
  );
  expect([rows.length, new Set(rows.map(({ agent }) => agent))]).toEqual([
    ...(await workspace.values(OWN_WINS)),
    new Set(['mine']),
  ]);
  await expect(buildSftDataset(contextWith({ sft_dataset: { agents: ['nobody'] } }))).rejects.toThrow(
    '"nobody" played in none',
  );
});

test('a pair from a fork prefers the winning move to a losing one, unless its turn is overruled', async () => {
  // After a perfect player's rollouts, the only winning move is the one that leaves a multiple of four.
  const context = contextWith({
    objective: 'dpo',
    labels: { counterfactual: { turns_per_game: 9, rollout_agent: 'sensible' } },
  });
  const { rules } = await extract(context);
  const rows = await rowsOf(await buildDpoDataset(context));
  expect([rows.length, rules.map(({ count }) => count > 10)]).toEqual([rules[0].count + rules[1].count, [true, true]]);
  for (const { prompt, completion, rejected, response } of rows) {
    const leaves = (answer) => (Number(/\d+$/.exec(prompt[1].content)) - JSON.parse(answer).take) % 4;
    expect([leaves(completion), leaves(rejected) > 0, [completion, rejected].includes(response)]).toEqual([
      0,
      true,
      true,
    ]);
  }

  const [first, second, third] = rows.filter(({ completion, response }) => completion === response);
  for (const [{ game_id, turn }, label] of [
    [first, 'bad'],
    [second, 'omit'],
    [third, 'good'],
  ])
    await overrule(workspace, { game_id, turn, label, note: '' });
  const honouring = await buildDpoDataset(context);
  expect([(await rowsOf(honouring)).length, honouring.left_out]).toEqual([rows.length - 2, { 'pairs overruled': 2 }]);
});

test('DPO with other rules than the counterfactual ones is refused', () =>
  expect(() => parseRequest('makto', { config: { objective: 'dpo', labels: { rules: 'outcome' } } }, 'id')).toThrow(
    "DPO's pairs come from forks",
  ));
