import { once } from 'node:events';
import { range } from 'es-toolkit';
import { execa, type ResultPromise } from 'execa';
import { newestAttempt, readRuns } from '../../src/runs/history.js';
import { Workspace } from '../../src/store/workspace.js';
import { MAKTO, makto } from '../support/command.js';
import { onHost } from '../support/processes.js';

export const MACHINES = 3;
const addressOf = (machine: number): string => `10.77.0.${machine + 2}`;
/** Where the Temporal server and the paid endpoint are. */
export const HUB = addressOf(-1);
export const TEMPORAL = { TEMPORAL_ADDRESS: `${HUB}:7233`, TEMPORAL_NAMESPACE: 'lab' };

const ip = (words: string) => execa('ip', words.split(' '));

/** Joins network namespaces by a bridge, inside the namespaces that this process has to itself. */
export async function layCables(): Promise<void> {
  await execa('mount', ['-t', 'tmpfs', 'machines', '/run']);
  for (const step of ['link set lo up', 'link add hub type bridge', `address add ${HUB}/24 dev hub`, 'link set hub up'])
    await ip(step);
  for (const machine of range(MACHINES)) {
    await ip(`netns add m${machine}`);
    await ip(`link add cable${machine} up master hub type veth peer name eth0 netns m${machine}`);
    for (const step of ['link set lo up', `address add ${addressOf(machine)}/24 dev eth0`, 'link set eth0 up'])
      await ip(`-netns m${machine} ${step}`);
  }
}

/** A worker on each of some machines, with one workspace. */
export class Lab implements AsyncDisposable {
  private constructor(
    readonly workspace: string,
    readonly workers: ResultPromise[],
  ) {}

  static async open(workspace: string, machines: number): Promise<Lab> {
    const workers = range(machines).map((machine) => {
      const worker = onHost(`m${machine}`, [...MAKTO, 'worker', '--workspace', workspace]);
      return execa('ip', ['netns', 'exec', `m${machine}`, ...worker], {
        env: TEMPORAL,
        reject: false,
        stderr: 'inherit',
      });
    });
    await Promise.all(workers.map(({ stdout }) => once(stdout, 'data')));
    return new Lab(workspace, workers as ResultPromise[]);
  }

  makto(args: (string | number)[], { reject = true } = {}): ResultPromise {
    return makto(this.workspace, args, { env: TEMPORAL, stderr: ['inherit', 'pipe'], reject });
  }

  /** The machine that runs the present stage. */
  get lead(): number {
    const workspace = Workspace.open(this.workspace);
    const attempt = newestAttempt(workspace, readRuns(workspace).at(-1)?.id ?? '');
    return this.workers.findIndex(({ pid }) => pid === attempt?.pid);
  }

  async kill(machine: number): Promise<void> {
    this.workers[machine]?.kill('SIGKILL');
  }

  async cutOff(machine: number): Promise<void> {
    await ip(`link set cable${machine} down`);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    for (const machine of this.workers.keys()) await this.kill(machine);
    await Promise.all(this.workers);
    for (const machine of this.workers.keys()) await ip(`link set cable${machine} up`);
  }
}
