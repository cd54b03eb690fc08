import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { range, uniq } from 'es-toolkit';
import { globSync } from 'tinyglobby';
import { expect, test } from 'vitest';
import { differences, resultsIn } from '../../bench/support/pipeline.js';
import { childrenRunning } from '../../bench/support/processes.js';
import { readEntries } from '../../src/lib/lines.js';
import { packagePath } from '../../src/lib/package.js';
import { cutIntoShards } from '../../src/stage/shared-work.js';
import { cliFor } from '../support/cli.js';
import { sharedTemporal } from '../support/cluster.js';
import { completion, gatedEndpoint, mockEndpoint } from '../support/endpoint.js';
import { eventually } from '../support/eventually.js';
import { casesIn, GAME, verdict } from '../support/games.js';
import { withCards } from '../support/gpus.js';
import { tinyRun } from '../support/online.js';
import { scratch, writeFile } from '../support/workspace.js';

const clusterOf = sharedTemporal();
/** Each worker has a key of its own, by which the endpoint tells them apart. */
const KEYED = ['a', 'b', 'c'].map((key) => ({ PAID_KEY: `key-of-worker-${key}` }));
const callersIn = (requests) => uniq(requests.map(({ headers }) => headers.authorization));
const isForJudge = (body) => 'verdicts' in body.response_format.json_schema.schema.properties;
const judging = (body) =>
  isForJudge(body) ? completion(JSON.stringify({ verdicts: casesIn(body).map((id) => verdict(id)) })) : undefined;

const configWith = ({ agent }, games, { paid, ...more } = {}) =>
  writeFile('run.yaml', {
    seed: 1,
    game: { ...GAME, style: 'terse' },
    agents: { paid: { ...agent, api_key_env: 'PAID_KEY', ...paid } },
    battle: { games, concurrency: 2, seating: { self_play: 'paid' } },
    ...more,
  });

/** Answers nothing, once `gather` is called, until every worker has a call waiting. */
async function gatheringEndpoint() {
  let from = Number.POSITIVE_INFINITY;
  const endpoint = await mockEndpoint(async (body) => {
    while (endpoint.requests.length > from && callersIn(endpoint.requests.slice(from)).length < KEYED.length)
      await sleep(20);
    return judging(body);
  });
  return { ...endpoint, gather: () => (from = endpoint.requests.length) };
}

test('three workers share games, forks and verdicts, and store what one would with the same calls', async () => {
  using endpoint = await gatheringEndpoint();
  const config = configWith(endpoint, 12, { verification: { judge: 'paid', concurrency: 1, batch_size: 4 } });
  const forks = [
    '--set',
    'labels={rules: counterfactual, counterfactual: {rollouts: 4, turns_per_game: 2, concurrency: 2}}',
  ];
  const stages = [
    ['battle', config],
    ['verify', '--config', config],
    ['extract', '--config', config, ...forks],
  ];
  const alone = scratch();
  for (const stage of stages) await cliFor(alone, KEYED[0]).json(...stage);
  const calls = endpoint.requests.length;

  await using cluster = await clusterOf(...KEYED);
  for (const stage of stages) {
    endpoint.gather();
    await cluster.json(...stage);
  }
  expect(differences(await resultsIn(alone), await resultsIn(cluster.workspace))).toEqual([]);
  expect(endpoint.requests).toHaveLength(2 * calls);
  await eventually(() => globSync('{journals,invitations}/**', { cwd: cluster.workspace })).toEqual([]);
});

test('the budget and the limits of an endpoint hold over all workers', async () => {
  using endpoint = await mockEndpoint(() => sleep(15));
  await using cluster = await clusterOf(...KEYED);
  const config = configWith(endpoint, 24, { paid: { max_concurrency: 3 } });
  expect(await cluster.refusal('battle', config, '--max-calls', 500)).toContain('500 calls is spent');
  expect([endpoint.requests.length, callersIn(endpoint.requests).length, endpoint.load.peak]).toEqual([500, 3, 3]);
  expect(await cluster.json('resume', '--max-calls', 5000)).toMatchObject([
    { games: 24, turns: endpoint.requests.length },
  ]);

  const before = endpoint.requests.length;
  const paced = configWith(endpoint, 12, { seed: 2, paid: { requests_per_minute: 1200 } });
  const started = Date.now();
  await cluster.refusal('battle', paced, '--max-calls', 120);
  expect(callersIn(endpoint.requests.slice(before)).length).toBeGreaterThan(1);
  expect(endpoint.requests.at(-1).at - started).toBeGreaterThanOrEqual(119 * 50);
});

test('a worker joins in the middle, the first leaves on SIGTERM, and only its calls in flight are sent again', async () => {
  using endpoint = await gatedEndpoint();
  await using cluster = await clusterOf(KEYED[0]);
  const battle = cluster.json('battle', configWith(endpoint, 30));
  await eventually(() => endpoint.requests.length).toBeGreaterThan(0);
  await cluster.addWorker(KEYED[1]);
  await eventually(() => callersIn(endpoint.requests)).toHaveLength(2);
  cluster.workers[0].kill('SIGTERM');
  expect((await cluster.workers[0]).exitCode).toBe(0);
  const dropped = endpoint.requests.filter(({ headers }) => headers.authorization.endsWith(KEYED[0].PAID_KEY)).length;
  endpoint.open();
  expect(await battle).toMatchObject({ games: 30, turns: endpoint.requests.length - dropped });
});

test('a worker that lacks the key says so, and the others do its share', async () => {
  using endpoint = await gatedEndpoint();
  await using cluster = await clusterOf(KEYED[0]);
  const battle = cluster.start('battle', configWith(endpoint, 6));
  await eventually(() => endpoint.requests.length).toBeGreaterThan(0);
  await cluster.addWorker();
  const log = () => readFileSync(globSync('runs/*/log.jsonl', { cwd: cluster.workspace, absolute: true })[0], 'utf8');
  await eventually(log).toMatch(/cannot help.*PAID_KEY/);
  endpoint.open();
  expect((await battle).exitCode).toBe(0);
});

test('a key in the address of a gateway reaches no file that workers share', async () => {
  using endpoint = await gatedEndpoint();
  const secret = 'SECRET0123456789ABCDEF';
  const env = { ...KEYED[0], OPENAI_BASE_URL: `http://127.0.0.1:${endpoint.port}/gateway/${secret}/v1` };
  await using cluster = await clusterOf(env);
  const battle = cluster.json('battle', configWith({ agent: { type: 'openai', model: 'mock' } }, 6));
  await eventually(() => endpoint.requests.length).toBeGreaterThan(0);
  const files = globSync('{invitations,journals}/**', { cwd: cluster.workspace, absolute: true });
  expect(files.some((file) => file.endsWith('brief.json'))).toBe(true);
  expect(files.filter((file) => readFileSync(file, 'utf8').includes(secret))).toEqual([]);
  endpoint.open();
  await battle;
});

test('a history has a bound, however many games there are', () =>
  expect([100, 1e4, 1e6].map((games) => cutIntoShards(range(games), 16).length)).toEqual([25, 1000, 1000]));

const TINY = tinyRun({ ...GAME, style: 'terse' }, null);

async function rowsIn(cli, config) {
  const { batch } = await cli.json('battle', config, '--games', 10, '--set', 'battle.seating={self_play: random}');
  return (await cli.json('dataset', 'sft', '--config', config, '--batch', batch)).dataset;
}

test('a model is loaded once on each set of GPUs, and never by a worker that has none', async () => {
  const [starts, config, local] = [writeFile('starts.jsonl', ''), writeFile('run.yaml', TINY), scratch()];
  const { model } = await cliFor(local).json(
    'train',
    'sft',
    '--config',
    config,
    '--dataset',
    await rowsIn(cliFor(local), config),
  );
  using endpoint = await gatedEndpoint();
  const serving = { ...withCards(2), MAKTO_VLLM: packagePath('test/support/vllm-stand-in.js'), VLLM_STARTS: starts };
  const [first, second] = [0, 1].map((gpu) => ({ ...KEYED[gpu], ...serving, CUDA_VISIBLE_DEVICES: String(gpu) }));
  await using cluster = await clusterOf(first, first, second, KEYED[2], KEYED[2]);
  const mixed = configWith(endpoint, 20, { use: { sft_model: join(local, 'models', model) } });
  const battle = cluster.json('battle', mixed, '--set', 'battle.seating={village: sft, werewolves: paid}');
  await eventually(() => callersIn(endpoint.requests)).toHaveLength(2);
  endpoint.open();
  expect(await battle).toMatchObject({ games: 20 });
  expect(
    readEntries(starts)
      .map(({ gpus }) => gpus)
      .sort(),
  ).toEqual(['0', '1']);
  expect(callersIn(endpoint.requests)).not.toContain(`Bearer ${KEYED[2].PAID_KEY}`);
});

test('two workers train one model, and when one is told to stop they go on from that very step with a third', async () => {
  const config = writeFile('run.yaml', { ...TINY, sft: { ...TINY.sft, max_steps: 150, epochs: 100, batch_size: 4 } });
  const lossesOf = async (cli, workspace, ...more) => {
    const { model } = await cli.json(
      'train',
      'sft',
      '--config',
      config,
      '--dataset',
      await rowsIn(cli, config),
      ...more,
    );
    return readEntries(join(workspace, 'models', model, 'metrics.jsonl')).map(({ loss }) => loss);
  };
  const alone = scratch();
  const expected = await lossesOf(cliFor(alone), alone);

  const here = { MAKTO_ADDRESS: '127.0.0.1' };
  await using cluster = await clusterOf(here, here, here);
  const log = () =>
    globSync('runs/train-*/log.jsonl', { cwd: cluster.workspace, absolute: true }).flatMap((file) => readEntries(file));
  const training = lossesOf(cluster, cluster.workspace, '--set', 'sft.machines=2');
  await expect.poll(() => log().some(({ task }) => task === 'train'), { timeout: 300_000, interval: 20 }).toBe(true);
  const busy = await Promise.all(cluster.workers.map(({ pid }) => childrenRunning('train', [pid])));
  expect(busy.map(({ length }) => length).sort()).toEqual([0, 1, 1]);
  cluster.workers[busy.findIndex(({ length }) => length > 0)].kill('SIGTERM');
  expect(await training).toEqual(expected.map((loss) => expect.closeTo(loss, 3)));
  const said = log()
    .map(({ message }) => message)
    .join('\n');
  expect(said).toContain(`Resumed after step ${/a checkpoint was saved after step (\d+)/.exec(said)?.[1]} of`);
});
