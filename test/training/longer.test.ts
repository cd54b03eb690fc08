import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readEntries } from '../../src/lib/lines.js';
import { distance, runIn, SPY, tinyRun, weightsOf } from '../support/online.js';

const manifestOf = (workspace, model) => JSON.parse(readFileSync(join(workspace, 'models', model, 'manifest.json')));

test('checkpoints play on deals and words that the evaluation never has, the best is kept, and it can be extended', async () => {
  const kto = {
    learning_rate: 1e-2,
    epochs: 4,
    max_steps: 4,
    validate_every: 2,
    validation_pairs: 3,
    keep_best: true,
    device: 'cpu',
  };
  const { cli, workspace, result } = await runIn(
    tinyRun(SPY, null, { battle: { games: 4 }, kto, evaluation: { pairs: 10 } }),
  );
  const { kto_model, sft_model } = result;
  const played = await cli.sql(
    `SELECT right(agent, 1)::INT AS step, count(*) AS games, avg(won::INT) AS rate
     FROM (SELECT DISTINCT game_id, agent, won FROM seats WHERE agent LIKE '${kto_model}-step%') GROUP BY ALL ORDER BY step`,
  );
  const curve = readEntries(join(workspace, 'models', kto_model, 'metrics.jsonl')).filter(
    (line) => 'validation/win_rate' in line,
  );
  expect(played).toEqual(
    curve.map((line) => ({ step: line.step, games: 6, rate: expect.closeTo(line['validation/win_rate']) })),
  );
  const kept = played[1].rate > played[0].rate ? 4 : 2;
  expect(result.kto.report).toMatchObject({ steps: 4, kept_step: kept });
  const shared = await cli.sql(
    `SELECT count(*) AS n FROM games a, games b WHERE a.source = 'validation' AND b.source = 'evaluation' AND (a.seed = b.seed OR a.options = b.options)`,
  );
  expect(shared).toEqual([{ n: 0 }]);

  const longer = await cli.json('extend', kto_model.slice(0, 9), '--steps', 1, '--set', 'kto.learning_rate=1e-6');
  expect(longer).toMatchObject({
    parent: kto_model,
    dataset: result.kto.dataset,
    extends: { reference: sft_model, steps: kept },
    report: { steps: 1 },
  });
  const [start, first, second] = [sft_model, kto_model, longer.model].map((model) => weightsOf(workspace, model));
  expect(distance(first, second)).toBeLessThan(distance(start, first) / 100);

  const sft = await cli.json('extend', sft_model, '--epochs', 0.1);
  expect((await cli.json('extend', sft.model, '--steps', 1)).extends).toEqual({
    reference: result.sft.parent,
    steps: 2 + sft.report.steps,
  });
  expect(await cli.refusal('extend', sft_model, '--steps', 2, '--set', 'sft.patience=2')).toContain(
    'has learnt from the rows that would choose a checkpoint',
  );
  expect(await cli.refusal('extend', sft_model)).toContain('with --epochs or --steps');
});

test('an extended GRPO run plays only new tasks, against the same opponent, and is tested against its first start', async () => {
  const { cli, workspace, result } = await runIn(
    tinyRun(SPY, { learners: ['civilians'], opponent: 'sft', beta: 0.1, staleness: 0 }),
  );
  const longer = await cli.json('extend', result.grpo_model, '--steps', 1);
  expect(manifestOf(workspace, longer.grpo_model)).toMatchObject({
    parent: result.grpo_model,
    extends: { reference: result.sft_model, steps: 2 },
    settings: { opponent: result.sft_model },
  });
  expect(
    await cli.sql(`SELECT DISTINCT task_id FROM episodes WHERE model = '${longer.grpo_model}' ORDER BY 1`),
  ).toEqual([7, 8, 9].map((task) => ({ task_id: `task-${task}` })));
  const first = await cli.sql(
    `SELECT value FROM updates WHERE metric = 'kl' AND update = 1 ORDER BY model = '${longer.grpo_model}'`,
  );
  expect(first.map(({ value }) => value > 1e-7)).toEqual([false, true]);
  expect(longer.evaluations).toMatchObject([{ candidate: longer.grpo_model, baseline: result.sft_model }]);
});
