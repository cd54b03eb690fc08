// A run as Temporal's own command line sees it.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { sharedTemporal } from '../support/cluster.js';
import { gatedEndpoint, mockEndpoint } from '../support/endpoint.js';
import { eventually } from '../support/eventually.js';
import { writeFile } from '../support/workspace.js';

const clusterOf = sharedTemporal();
const paidBattle = ({ agent }, games) => ({
  agents: { paid: agent },
  battle: { games, concurrency: 2, seating: { self_play: 'paid' } },
});
const statusesIn = async ({ start }) => JSON.parse((await start('runs', '--json')).stdout).map(({ status }) => status);

test('a run is found by its attributes, tells its progress, and has its budget raised as it goes', async () => {
  let calls = 0;
  using endpoint = await gatedEndpoint(undefined, () => ++calls > 20);
  await using cluster = await clusterOf({});
  const workflow = (...args) => cluster.temporal('workflow', ...args);
  const battle = cluster.start(
    'battle',
    writeFile('run.yaml', paidBattle(endpoint, 4)),
    '--max-calls',
    40,
    '--tag',
    'pilot',
  );
  const found = () =>
    workflow('list', '--query', "MaktoStage = 'battle' AND MaktoGame = 'werewolf' AND MaktoTags = 'pilot'");
  await eventually(found).toHaveLength(1);
  const id = ['--workflow-id', (await found())[0].execution.workflowId];
  const progress = async () => (await workflow('query', ...id, '--type', 'progress')).queryResult[0];
  await eventually(async () => (await progress()).spent.calls).toBeGreaterThan(20);
  expect(await progress()).toMatchObject({
    status: 'running',
    stage: 'battle',
    task: 'games',
    total: 4,
    limits: { max_calls: 40 },
  });

  const setBudget = (limits) =>
    workflow('update', 'execute', ...id, '--name', 'setBudget', '--input', JSON.stringify(limits));
  await expect(setBudget({ max_call: 1 })).rejects.toThrow('max_call');
  await setBudget({ max_calls: 1000 });
  const described = async () => JSON.stringify((await workflow('describe', ...id)).pendingActivities);
  await eventually(described).toMatch(/"limits":{"max_calls":1000}.*"stage":"battle"/);
  endpoint.open();
  expect((await battle).exitCode).toBe(0);
  expect(await progress()).toMatchObject({ status: 'finished', spent: { calls: endpoint.requests.length } });
});

test('cancelling its workflow stops the spending of every worker', async () => {
  using endpoint = await mockEndpoint(() => sleep(100));
  await using cluster = await clusterOf({}, {});
  const input = JSON.stringify({ config: paidBattle(endpoint, 10_000) });
  const id = ['--workflow-id', 'endless'];
  await cluster.temporal('workflow', 'start', ...id, '--type', 'battle', '--task-queue', 'makto', '--input', input);
  await eventually(() => endpoint.requests.length).toBeGreaterThan(50);
  await cluster.temporal('workflow', 'cancel', ...id);
  await eventually(() => statusesIn(cluster)).toEqual(['cancelled']);
  const isQuiet = async () => endpoint.requests.length === (await sleep(2000).then(() => endpoint.requests.length));
  await eventually(isQuiet).toBe(true);
  await eventually(() => cluster.temporal('workflow', 'list', '--query', "ExecutionStatus = 'Running'")).toEqual([]);
});

test('a run that waits for a worker is queued, and can be cancelled', async () => {
  await using cluster = await clusterOf();
  const config = { battle: { games: 1, seating: { self_play: 'random' } } };
  const early = [
    '--workflow-id',
    'early',
    '--type',
    'battle',
    '--task-queue',
    'makto',
    '--input',
    JSON.stringify({ config }),
  ];
  await cluster.temporal('workflow', 'start', ...early);
  await eventually(() => statusesIn(cluster)).toEqual(['queued']);
  await cluster.json('runs', 'cancel', 'early');
  await eventually(() => statusesIn(cluster)).toEqual([]);

  await cluster.addWorker();
  const battle = cluster.start('battle', writeFile('run.yaml', { ...config, task_queues: { serving: 'absent' } }));
  await eventually(() => statusesIn(cluster)).toEqual(['queued']);
  const [{ run_id }] = await cluster.json('runs');
  await cluster.json('runs', 'cancel', run_id);
  expect((await battle).stderr).toContain('Waiting for a worker on the task queue absent');
  expect(await statusesIn(cluster)).toEqual(['cancelled']);
});
