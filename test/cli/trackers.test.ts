import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { globSync } from 'tinyglobby';
import { expect, test } from 'vitest';
import { installer } from '../../scripts/development-python.js';
import { readEntries } from '../../src/lib/lines.js';
import { freePort } from '../../src/lib/ports.js';
import { startChild } from '../../src/runtime/child.js';
import { virtualEnvironment } from '../../src/runtime/python.js';
import { cliFor } from '../support/cli.js';
import { SPY, tinyRun } from '../support/online.js';
import { wandbServer } from '../support/wandb-server.js';
import { scratch, writeFile } from '../support/workspace.js';

const KEY = 'c0ffee'.repeat(6).padEnd(40, '0');

/** Keeps the clients to this test's servers and folders. */
const quiet = () => ({
  WANDB_ERROR_REPORTING: 'false',
  MLFLOW_DISABLE_TELEMETRY: 'true',
  DO_NOT_TRACK: 'true',
  ...Object.fromEntries(['CONFIG', 'CACHE', 'DATA'].map((kind) => [`WANDB_${kind}_DIR`, scratch()])),
});

async function mlflowServer(port) {
  const [bin, folder] = [await virtualEnvironment(['requirements-dev-mlflow.txt'], installer), scratch()];
  const args = [
    'server',
    '--host',
    '127.0.0.1',
    '--port',
    String(port),
    '--workers',
    '1',
    '--backend-store-uri',
    `sqlite:///${folder}/db`,
  ];
  const env = { ...quiet(), PATH: `${bin}:${process.env.PATH}`, MLFLOW_SERVER_ENABLE_JOB_EXECUTION: 'false' };
  const server = startChild(join(bin, 'mlflow'), args, { log: join(folder, 'log'), cwd: folder, env });
  const ask = async (path, body) => {
    const options = body && {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(body),
    };
    return (await fetch(`http://127.0.0.1:${port}/api/2.0/mlflow/${path}`, options)).json();
  };
  await expect
    .poll(() => ask('experiments/get?experiment_id=0'), { timeout: 300_000, interval: 1000 })
    .toHaveProperty('experiment');
  return { ...server, ask };
}

const lossesOf = (workspace, model) =>
  readEntries(join(workspace, 'models', model, 'metrics.jsonl')).map(({ step, loss }) => [
    step,
    expect.closeTo(loss, 6),
  ]);

test('a run goes on while a tracker is down, and when resumed continues the same curves, with no point twice', async () => {
  using wandb = await wandbServer();
  const [workspace, port] = [scratch(), await freePort()];
  const cli = cliFor(workspace, {
    ...quiet(),
    WANDB_BASE_URL: wandb.url,
    WANDB_API_KEY: KEY,
    MLFLOW_TRACKING_URI: `http://127.0.0.1:${port}`,
    MLFLOW_HTTP_REQUEST_MAX_RETRIES: '0',
  });
  const trackers = { wandb: { project: 'wolves' }, mlflow: null };
  const config = writeFile('run.yaml', tinyRun(SPY, { learners: ['civilians'], opponent: 'random' }, { trackers }));

  const stopped = await cli.refusal('run', config, '--max-calls', 0, '--name', 'pilot', '--tag', 'small');
  expect(stopped).toMatch(/2 steps, held-out loss[\s\S]*The budget of 0 calls is spent/);
  expect(stopped).toContain('MLflow may lack some of this run');
  expect(stopped).not.toContain('Weights & Biases');
  const [tracked] = wandb.runs.values();
  expect(tracked.history.map((row) => row['sft/step'])).toEqual([1, 2, 0, 2]);

  await using mlflow = await mlflowServer(port);
  await cli.refusal('resume', 'pilot');
  const [{ run_id, sft_model, grpo_model, evaluations }] = await cli.json('resume', 'pilot', '--max-calls', 1e6);
  const rewards = (
    await cli.sql(`FROM updates WHERE model = '${grpo_model}' AND metric = 'reward' ORDER BY update`)
  ).map(({ update, value }) => [update, expect.closeTo(value, 6)]);
  const expected = {
    'sft/loss': lossesOf(workspace, sft_model),
    'grpo/reward': rewards,
    'evaluation/win_rate': [[0, evaluations[0].metrics[0].value]],
  };

  expect([...wandb.runs.values()]).toMatchObject([{ project: 'wolves', displayName: 'pilot', tags: ['small'] }]);
  expect(JSON.parse(tracked.config)).toMatchObject({ 'grpo.updates': { value: 2 }, run_id: { value: run_id } });
  const { experiment } = await mlflow.ask('experiments/get-by-name?experiment_name=makto');
  const { runs } = await mlflow.ask('runs/search', { experiment_ids: [experiment.experiment_id] });
  expect(runs).toMatchObject([{ info: { run_name: 'pilot', status: 'FINISHED' } }]);
  expect(runs[0].data.params).toContainEqual({ key: 'grpo.updates', value: '2' });
  for (const [key, points] of Object.entries(expected)) {
    const axis = key.replace(/\/.*/, '/step');
    expect(tracked.history.filter((row) => key in row).map((row) => [row[axis], row[key]])).toEqual(points);
    const { metrics } = await mlflow.ask(
      `metrics/get-history?run_id=${runs[0].info.run_id}&metric_key=${key}&max_results=100`,
    );
    expect(metrics.map(({ step, value }) => [Number(step), value])).toEqual(points);
  }

  const files = globSync('**', { cwd: workspace, absolute: true, dot: true });
  expect(files.filter((file) => readFileSync(file).includes(KEY))).toEqual([]);
});

test('with no server at all, Weights & Biases keeps a run on the disk', async () => {
  const workspace = scratch();
  const cli = cliFor(workspace, { ...quiet(), WANDB_MODE: 'offline' });
  const { run_id } = await cli.json('eval', 'flawed', 'random', '--pairs', 2, '--set', 'trackers.wandb={}');
  const [file] = globSync(`runs/${run_id}/wandb/offline-run-*/*.wandb`, { cwd: workspace, absolute: true });
  expect(readFileSync(file).includes('evaluation/win_rate')).toBe(true);
  expect(globSync(`runs/${run_id}/mlflow.*`, { cwd: workspace })).toEqual([]);
});
