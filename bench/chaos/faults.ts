import { appendFileSync, rmSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { maxBy, range } from 'es-toolkit';
import type { Random } from '../../src/games/random.js';
import { hasCode, ifThereIsRoom } from '../../src/lib/errors.js';
import { newestAttempt } from '../../src/runs/history.js';
import { Workspace } from '../../src/store/workspace.js';
import type { Mischief, PaidEndpoint } from '../support/endpoint.js';
import { childrenRunning, filesOpenIn, until } from '../support/processes.js';
import type { Deployment } from './deployment.js';

export interface Scene {
  deployment: Deployment;
  endpoint: PaidEndpoint;
  random: Random;
  /** Whether the workspace is on a small disk of its own. */
  ownDisk: boolean;
  /** How long each Ctrl-C took, in seconds. */
  interrupts: number[];
}

/** Returns what to do, or nothing if this fault has nothing to strike just now. */
type Fault = (scene: Scene) => Promise<(() => Promise<unknown>) | false | undefined>;

/** Longer than Temporal waits for a heartbeat. */
const TAKEN_OVER_MS = 25_000;

function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch (error) {
    if (!hasCode(error, 'ESRCH')) throw error;
  }
}

const attemptOf = ({ workspace, run }: Deployment) => newestAttempt(Workspace.open(workspace), run?.id ?? '');
const isCalling = ({ answers }: PaidEndpoint): boolean => Date.now() - (answers.at(-1)?.at ?? 0) < 500;
const isWatching = ({ command, commandStartedAt }: Deployment): boolean =>
  command?.exitCode === null && Date.now() - commandStartedAt > 10_000;
const briefly = (random: Random): Promise<void> => sleep(1000 + random.below(6000));

async function untilTakenOver(deployment: Deployment): Promise<void> {
  const last = attemptOf(deployment)?.token;
  await until(() => deployment.run?.status === 'finished' || attemptOf(deployment)?.token !== last, 'a new attempt');
}

type Victim = (deployment: Deployment, endpoint: PaidEndpoint) => Promise<number | undefined>;
const busyWorker: Victim = async (deployment) =>
  deployment.workers.find(({ pid, exitCode }) => exitCode === null && pid === attemptOf(deployment)?.pid)?.pid;
const helper: Victim = async (deployment, endpoint) => {
  const calling = endpoint.answers.filter(({ at }) => Date.now() - at < 500).map(({ caller }) => caller);
  const lead = await busyWorker(deployment, endpoint);
  return deployment.workers.find(({ pid }) => pid !== lead && calling.includes(deployment.keys.get(pid)))?.pid;
};
const temporal: Victim = async (deployment) => (deployment.temporal?.killed ? undefined : deployment.temporal?.pid);
const child =
  (program: 'train' | 'serve'): Victim =>
  async ({ workers }) =>
    (
      await childrenRunning(
        program,
        workers.map(({ pid }) => pid),
      )
    )[0];

const striking =
  (victim: Victim, strike: (pid: number, scene: Scene) => Promise<unknown>): Fault =>
  async (scene) => {
    const pid = await victim(scene.deployment, scene.endpoint);
    return pid !== undefined && (() => strike(pid, scene));
  };

async function kill(pid: number, { deployment }: Scene): Promise<void> {
  signal(pid, 'SIGKILL');
  await untilTakenOver(deployment);
}

async function freeze(pid: number, meanwhile: () => Promise<unknown>): Promise<void> {
  signal(pid, 'SIGSTOP');
  await meanwhile().finally(() => signal(pid, 'SIGCONT'));
}

const freezeBriefly = (pid: number, { random }: Scene): Promise<void> => freeze(pid, () => briefly(random));

const answering =
  (trick: Mischief): Fault =>
  async ({ endpoint, random }) =>
    isCalling(endpoint) && (async () => endpoint.mischief.push(...range(1 + random.below(4)).map(() => trick)));

/** A crash can tear only a file that the process was writing, and not another worker's. */
const tearJournal = striking(busyWorker, async (pid, { deployment }) => {
  signal(pid, 'SIGSTOP');
  await sleep(100);
  const journals = filesOpenIn(pid).filter((file) => /\/journals\/.*\.jsonl$/.test(file));
  signal(pid, 'SIGKILL');
  await sleep(500);
  const newest = maxBy(journals, (file) => statSync(file).mtimeMs);
  if (newest) truncateSync(newest, Math.max(0, statSync(newest).size - 20));
  await untilTakenOver(deployment);
});

async function fillDisk({ deployment, random }: Scene): Promise<void> {
  const ballast = join(deployment.workspace, '..', 'ballast');
  const block = Buffer.alloc(2 ** 20);
  while (ifThereIsRoom(() => appendFileSync(ballast, block)));
  await briefly(random);
  rmSync(ballast);
}

async function interrupt({ deployment: { command }, interrupts }: Scene): Promise<void> {
  const started = performance.now();
  command?.kill('SIGINT');
  const { exitCode, stderr } = (await command) ?? {};
  if (exitCode !== 0 && !String(stderr).includes('makto resume'))
    throw new Error(`Ctrl-C did not say how to resume: ${stderr}`);
  interrupts.push((performance.now() - started) / 1000);
}

export const FAULTS: Record<string, Fault> = {
  'kill the worker': striking(busyWorker, kill),
  'freeze the worker until another is at its work': striking(busyWorker, (pid, { deployment, random }) =>
    freeze(pid, () => untilTakenOver(deployment).then(() => briefly(random))),
  ),
  'send the worker SIGTERM': striking(busyWorker, async (pid, { deployment }) => {
    signal(pid, 'SIGTERM');
    await untilTakenOver(deployment);
  }),
  'kill a helper': striking(helper, async (pid) => signal(pid, 'SIGKILL')),
  'freeze a helper until its shards go to others': striking(helper, (pid) => freeze(pid, () => sleep(TAKEN_OVER_MS))),
  'kill Temporal': striking(temporal, async (pid) => {
    signal(pid, 'SIGKILL');
    await sleep(3000);
  }),
  'freeze Temporal': striking(temporal, freezeBriefly),
  'kill the trainer': striking(child('train'), kill),
  'freeze the trainer': striking(child('train'), freezeBriefly),
  'kill the model server': striking(child('serve'), kill),
  'freeze the model server': striking(child('serve'), freezeBriefly),
  'answer 429': answering((response) => response.writeHead(429, { 'retry-after': '1' }).end('{}')),
  'answer 500': answering((response) => response.writeHead(500).end('Oops')),
  'answer half a body': answering((response, body) =>
    response.write(body.slice(0, body.length / 2), () => response.destroy()),
  ),
  'answer nonsense': answering((response) => response.end('{"choices": "<html>"}')),
  'fill the disk': async (scene) => scene.ownDisk && (() => fillDisk(scene)),
  "kill the worker and tear a journal's last line": async (scene) => isCalling(scene.endpoint) && tearJournal(scene),
  'press Ctrl-C': async (scene) =>
    isCalling(scene.endpoint) && isWatching(scene.deployment) && (() => interrupt(scene)),
};
