import { WorkflowClient } from '@temporalio/client';
import { beforeAll, expect, test, vi } from 'vitest';
import { freePort } from '../../src/lib/ports.js';
import { completion, gatedEndpoint } from '../support/endpoint.js';
import { eventually } from '../support/eventually.js';
import { casesIn, verdict } from '../support/games.js';
import { LONG } from '../support/long.js';
import { servedWorkspace } from '../support/worker.js';
import { jsonLines, writeFile } from '../support/workspace.js';

const { cli, temporal, greeting } = servedWorkspace();
let pipeline;

beforeAll(async () => {
  const { stdout } = await temporal(
    'execute',
    '--type',
    'makto',
    '--task-queue',
    'makto',
    '--input',
    '{"config": "smoke", "seed": 7}',
  );
  pipeline = JSON.parse(stdout).result;
}, 400_000);

test('Temporal’s own command line runs the pipeline, from records to an evaluation of KTO against SFT', async () => {
  expect(pipeline).toMatchObject({
    imported: { added: 8 },
    battle: { games: 8, fallbacks: 0 },
    verification: { method: 'fact_check' },
    kto: { parent: pipeline.sft_model },
  });
  expect(pipeline.sft.report.held_out.loss).toBeLessThan(pipeline.sft.report.held_out_before.loss);
  expect(pipeline.kto.weights).not.toBe(pipeline.sft.weights);
  expect(await cli.sql("SELECT run_id, candidate, baseline, n FROM evaluations WHERE metric = 'win_rate'")).toEqual([
    { run_id: pipeline.run_id, candidate: pipeline.kto_model, baseline: pipeline.sft_model, n: 4 },
  ]);
  expect(
    await cli.sql(
      'SELECT DISTINCT agent, model FROM turns JOIN seats USING (game_id, seat) WHERE model IS NOT NULL ORDER BY agent',
    ),
  ).toEqual(
    [pipeline.kto, pipeline.sft].map(({ model, weights }) => ({
      agent: model,
      model: `${model}@${weights.slice(0, 8)}`,
    })),
  );
});

test('the stages, run one by one, find all their work done', async () => {
  const smoke = ['--config', 'smoke', '--seed', 7, '--max-calls', 0];
  const { batch } = await cli.json('battle', ...smoke.slice(1), '--model', pipeline.sft_model);
  const { dataset } = await cli.json('dataset', 'kto', ...smoke, '--batch', batch, '--agent', pipeline.sft_model);
  const { model } = await cli.json('train', 'kto', ...smoke, '--dataset', dataset, '--base', pipeline.sft_model);
  expect(model).toBe(pipeline.kto_model);
  const { stdout } = await cli.start('eval', model, pipeline.sft_model, ...smoke);
  expect(stdout).toMatch(/win_rate +\d+\.\d% .* 4\n/);
});

test('stages whose output is named are skipped', async () => {
  const use = `use={sft_model: ${pipeline.sft_model}, kto_model: ${pipeline.kto_model}}`;
  const result = await cli.json('run', 'smoke', '--seed', 7, '--set', use, '--set', 'records=[/no/such/folder]');
  expect(Object.keys(result)).toEqual(['run_id', 'sft_model', 'kto_model', 'evaluations']);
});

test('when no row fits max_length, training fails and says why', async () => {
  const rows = writeFile('rows.jsonl', jsonLines([{ prompt: 'long '.repeat(200), completion: 'x' }]));
  const { dataset } = await cli.json(
    'dataset',
    'sft',
    '--set',
    'game.language=zh',
    '--batch',
    pipeline.battle.batch,
    '--set',
    `sft_dataset.mix=[${rows}]`,
  );
  const { exitCode, stderr } = await cli.start(
    'train',
    'sft',
    '--dataset',
    dataset,
    '--base',
    pipeline.sft_model,
    '--set',
    'sft.max_length=64',
  );
  expect([exitCode, stderr]).toEqual([1, expect.stringMatching(/no rows left.*Raise max_length/)]);
});

test('resume joins a run that Temporal’s command line started, instead of starting it again', async () => {
  using endpoint = await gatedEndpoint();
  const config = { agents: { paid: endpoint.agent }, battle: { games: 1, seating: { self_play: 'paid' } } };
  const { stdout } = await temporal(
    'start',
    '--type',
    'battle',
    '--task-queue',
    'makto',
    '--input',
    JSON.stringify({ config }),
  );
  const { workflowId, runId } = JSON.parse(stdout);
  await eventually(() => endpoint.requests).toHaveLength(1);
  // Joining leaves no trace on the server, so only the client can tell that it has happened.
  using asked = vi.spyOn(WorkflowClient.prototype, 'start');
  const resuming = cli.json('resume');
  await eventually(() => asked.mock.settledResults).toMatchObject([{ type: 'fulfilled' }]);
  endpoint.open();
  expect(await resuming).toMatchObject([{ turns: endpoint.requests.length }]);
  expect(JSON.parse((await temporal('describe', '--workflow-id', workflowId)).stdout)).toMatchObject({
    workflowExecutionInfo: { execution: { runId }, status: 'WORKFLOW_EXECUTION_STATUS_COMPLETED' },
  });
});

test('a model meets other prompts than it was trained on only if they are asked for', async () => {
  const command = ['eval', pipeline.kto_model, 'random', '--pairs', 1, '--max-calls', 0];
  expect(await cli.refusal(...command)).toMatch(/^Error: .* was trained on terse prompts, but these are zh/);
  expect(await cli.refusal(...command, '--set', 'game.language=en')).toMatch(/Warning: .* these are en.*budget of 0/s);
});

test('bad input fails a workflow instead of leaving it running', async () => {
  const { stdout } = await temporal('execute', '--type', 'makto', '--task-queue', 'makto', '--input', '{"games": 5}');
  expect(JSON.parse(stdout)).toMatchObject({ status: 'FAILED' });
  expect(stdout).toContain('input: games: unknown key');
});

test(
  'verifying 5,000 speeches with long prompts passes only small payloads, a bounded number of calls at a time',
  LONG,
  async () => {
    using endpoint = await gatedEndpoint((body) =>
      completion(JSON.stringify({ verdicts: casesIn(body).map((id) => verdict(id)) })),
    );
    const config = writeFile('wide.yaml', {
      game: { board: { werewolf: 5, villager: 8, witch: 1, guard: 1 }, language: 'en' },
      agents: { judge: endpoint.agent },
      battle: { games: 190, seating: { self_play: 'sensible' } },
      verification: { judge: 'judge', batch_size: 8, concurrency: 4 },
    });
    const { batch } = await cli.json('battle', config, '--seed', 1);
    const verifying = cli.json('verify', '--config', config, '--batch', batch);
    await eventually(() => endpoint.load.now).toBeGreaterThanOrEqual(4);
    endpoint.open();
    const { run_id, accepted } = await verifying;
    expect(accepted).toBeGreaterThanOrEqual(5000);
    expect(JSON.stringify(endpoint.requests).length).toBeGreaterThan(5000 * 4000);
    expect(endpoint.load.peak).toBe(4);
    const { stdout: history } = await temporal('show', '--workflow-id', run_id);
    expect(history).toContain('WORKFLOW_EXECUTION_COMPLETED');
    // Reports of progress grow with the time that it takes, and not with the work.
    const events = JSON.parse(history).events.filter(({ eventType }) => !/SIGNALED|WORKFLOW_TASK/.test(eventType));
    expect(JSON.stringify(events).length).toBeLessThan(64_000);
  },
);

test('a scheduled extraction labels what is new, and trains once enough games have come', async () => {
  const smoke = ['smoke', '--set', 'seed=7', '--model', pipeline.sft_model];
  await cli.json(
    'schedule',
    'create',
    'nightly',
    'extract',
    ...smoke,
    '--every',
    '24h',
    '--train-after',
    3,
    '--paused',
  );
  const fire = async () => {
    const firings = async () =>
      await cli.sql("SELECT run_id, status FROM runs WHERE schedule_id = 'nightly' ORDER BY started_at");
    const before = await firings();
    await eventually(async () => (await cli.json('schedule', 'list'))[0].running).toBe(false);
    await cli.json('schedule', 'trigger', 'nightly');
    await eventually(firings).toHaveLength(before.length + 1);
    return cli.json('runs', 'follow', (await firings()).at(-1).run_id);
  };
  const play = (seed, games) => cli.json('battle', ...smoke, '--seed', seed, '--games', games);
  const first = await fire();
  await play(70, 2);
  const second = await fire();
  await play(71, 1);
  const third = await fire();
  expect([first, second, third].map(({ model }) => Boolean(model))).toEqual([true, false, true]);
  expect([second.newly_labelled, third.newly_labelled]).toEqual([2, 1]);
  expect(new Set([first, second, third].map(({ dataset }) => dataset)).size).toBe(3);
});

test("the worker serves Temporal's web UI at the address that it prints", async () => {
  const address = /web UI is at (\S+)/.exec(greeting())[1];
  const { executions } = await (await fetch(new URL('/api/v1/namespaces/default/workflows', address))).json();
  expect(executions.map(({ type }) => type.name)).toContain('makto');
  expect((await fetch(address)).headers.get('content-type')).toContain('text/html');
});

test('a worker is refused a second time on one workspace', async () =>
  expect(await cli.start('worker', '--port', await freePort())).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('already has a worker'),
  }));
