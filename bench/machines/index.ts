// Three workers in network namespaces share a workspace and a Temporal server, and one is cut off in mid-battle.

import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { MAKTO, makto, rounded } from '../support/command.js';
import { PaidEndpoint } from '../support/endpoint.js';
import { differences, pipelineWith, resultsIn } from '../support/pipeline.js';
import { childrenRunning, separateTemporal, until, withinNamespaces } from '../support/processes.js';

const GAMES = 40;
const QUEUES = ['makto', 'makto', 'gpu'];
const addressOf = (machine: number): string => `10.77.0.${machine + 2}`;
const HUB = addressOf(-1);

if (!(await withinNamespaces(['--mount', '--net'])))
  throw new Error('This needs Linux with user namespaces, and iproute2');
const ip = (words: string) => execa('ip', words.split(' '));
await execa('mount', ['-t', 'tmpfs', 'machines', '/run']);
for (const step of ['link set lo up', 'link add hub type bridge', `address add ${HUB}/24 dev hub`, 'link set hub up'])
  await ip(step);
for (const machine of QUEUES.keys()) {
  await ip(`netns add m${machine}`);
  await ip(`link add cable${machine} up master hub type veth peer name eth0 netns m${machine}`);
  for (const step of ['link set lo up', `address add ${addressOf(machine)}/24 dev eth0`, 'link set eth0 up'])
    await ip(`-netns m${machine} ${step}`);
}

const root = mkdtempSync(join(tmpdir(), 'makto-machines-'));
const env = { TEMPORAL_ADDRESS: `${HUB}:7233`, TEMPORAL_NAMESPACE: 'lab' };
const { server } = await separateTemporal(env.TEMPORAL_ADDRESS, join(root, 'temporal.db'), env.TEMPORAL_NAMESPACE);
using endpoint = new PaidEndpoint(100);
const agent = await endpoint.listen(HUB);

async function timed(work: Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work;
  return (performance.now() - started) / 1000;
}

const alone = await timed(makto(join(root, 'alone'), pipelineWith(agent, GAMES)));
const calls = endpoint.answers.splice(0).length;

const shared = join(root, 'shared');
const workers = QUEUES.map((queue, machine) =>
  execa('ip', ['netns', 'exec', `m${machine}`, ...MAKTO, 'worker', '--task-queue', queue, '--workspace', shared], {
    env,
    reject: false,
  }),
);
await Promise.all(workers.map(({ stdout }) => once(stdout, 'data')));
const trainedOn = new Set<string>();
const watch = setInterval(async () => {
  for (const [machine, { pid }] of workers.entries())
    if ((await childrenRunning('train', [pid])).length > 0) trainedOn.add(QUEUES[machine] as string);
}, 1000);
async function cutOffThePlayer(): Promise<void> {
  await until(() => endpoint.answers.length > calls / 3, 'the battle');
  await ip(
    `link set cable${QUEUES.findIndex((_, machine) => addressOf(machine) === endpoint.answers.at(-1)?.caller)} down`,
  );
}
const command = makto(shared, pipelineWith(agent, GAMES, { 'task_queues.training': 'gpu' }), {
  env,
  stderr: 'inherit',
});
const [together] = await Promise.all([timed(command), cutOffThePlayer()]);
clearInterval(watch);
for (const child of [...workers, server]) child.kill('SIGKILL');

const differing = differences(await resultsIn(join(root, 'alone')), await resultsIn(shared));
rmSync(root, { recursive: true, force: true });
process.exitCode = Number(differing.length > 0 || [...trainedOn].join() !== 'gpu');
console.log(
  JSON.stringify({
    differing,
    trained_on: [...trainedOn],
    machines_that_called: new Set(endpoint.answers.map(({ caller }) => caller)).size,
    calls,
    answers_repeated: endpoint.answers.length - calls,
    seconds: { alone: rounded(alone, 0), cut_off: rounded(together, 0) },
    ratio: rounded(together / alone),
  }),
);
