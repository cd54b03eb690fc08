import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa, type ResultPromise } from 'execa';
import { readRuns, type StoredRun } from '../../src/runs/history.js';
import { Workspace } from '../../src/store/workspace.js';
import { MAKTO } from '../support/command.js';
import { onHost, separateTemporal } from '../support/processes.js';

const WORKERS = 3;

/** A Temporal server, workers and one command, each started again when it dies, as systemd and a patient user would. */
export class Deployment implements AsyncDisposable {
  readonly workers: ResultPromise[] = [];
  temporal: ResultPromise | undefined;
  command: ResultPromise | undefined;
  commandStartedAt = 0;
  /** Why the command stopped, each time that it did. */
  readonly stops: string[] = [];
  readonly #keepers: Promise<void>[] = [];
  #closing = false;
  /** The API key of each process. A worker that is started again has another, so its calls are not taken for the dead one's. */
  readonly keys = new Map<number | undefined, string>();

  constructor(
    readonly workspace: string,
    private readonly address: string,
    /** Not on the workspace's disk, which gets filled. */
    private readonly folder: string,
    /** Workers of one host would not each load a model. */
    private readonly ownHosts: boolean,
  ) {}

  get run(): StoredRun | undefined {
    return readRuns(Workspace.open(this.workspace))[0];
  }

  async start(): Promise<void> {
    const startTemporal = async (): Promise<void> => {
      this.temporal = (await separateTemporal(this.address, join(this.folder, 'temporal.db'))).server;
    };
    await startTemporal();
    this.#keep(async () => {
      await this.temporal;
      if (!this.#closing) await startTemporal();
    });
    for (let index = 0; index < WORKERS; index++) {
      this.#keep(() => {
        this.workers[index] = this.#makto(['worker'], `worker-${index}`, this.ownHosts);
        return this.workers[index];
      });
    }
  }

  /** Runs a pipeline, and resumes it until it has finished. */
  async carry(args: string[]): Promise<void> {
    while (this.run?.status !== 'finished') {
      if (this.run?.outcome?.status === 'failed')
        throw new Error(`A fault was taken for bad input: ${this.run.outcome.error}`);
      this.command = this.#makto(this.run ? ['resume'] : args, 'command');
      this.commandStartedAt = Date.now();
      const { failed, stderr } = await this.command;
      if (failed) this.stops.push(String(stderr).slice(-600));
      await sleep(500);
    }
  }

  #makto(args: string[], name: string, ownHost = false): ResultPromise {
    const stderr = ['pipe', { file: join(this.folder, `${name}.log`), append: true }] as const;
    const command = [...MAKTO, ...args, '--workspace', this.workspace, '--json'];
    const [program = '', ...rest] = ownHost ? onHost(name, command) : command;
    const env = { TEMPORAL_ADDRESS: this.address, BENCH_KEY: `bench-${name}-${this.keys.size}` };
    const child = execa(program, rest, { env, reject: false, stderr });
    this.keys.set(child.pid, env.BENCH_KEY);
    return child;
  }

  #keep(live: () => unknown): void {
    const keeper = async (): Promise<void> => {
      for (; !this.#closing; await sleep(500)) await live();
    };
    this.#keepers.push(keeper());
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#closing = true;
    const reaper = setInterval(() => {
      for (const child of [this.command, ...this.workers, this.temporal]) child?.kill('SIGKILL');
    }, 100);
    await Promise.all(this.#keepers);
    clearInterval(reaper);
  }
}
