import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { delimiter } from 'node:path';
import { createInterface } from 'node:readline';
import { z } from 'zod';
import { RunStopped } from '../lib/errors.js';
import { packagePath } from '../lib/package.js';
import { killGroup } from './child.js';
import { loadOwnModule, type OwnModule } from './own-module.js';

export const pythonSettings = z.strictObject({
  interpreter: z.string().min(1).nullable().default(null),
  processes: z.int().min(1).max(256).default(2),
  timeout_s: z.number().gt(0).max(86_400).default(60),
});
export type PythonSettings = z.infer<typeof pythonSettings>;

const IDLE_MS = 60_000;

interface Launch {
  python: string;
  program: string;
  args: string[];
  /** The user's module that it loads, if any. */
  module?: OwnModule;
}

interface Listener<Message> {
  onMessage(message: Message): void;
  /** `output` is the end of what it printed. */
  onExit(output: string): void;
}

/**
 * A program of `makto_native.hosted`, which exchanges lines of JSON. It ends when its input does, however this process
 * ends, and holds this one open only while it is `busy`.
 */
export class HostedPython<Message> {
  readonly #child: ChildProcessWithoutNullStreams;
  #idle: NodeJS.Timeout | undefined;
  #ended = false;

  constructor({ python, program, args, module }: Launch, { onMessage, onExit }: Listener<Message>) {
    if (module) requireUnedited(module);
    const env = {
      ...process.env,
      PYTHONPATH: [process.env.PYTHONPATH, packagePath('native')].filter(Boolean).join(delimiter),
      // The order of a set of strings must be the same in every replay.
      PYTHONHASHSEED: '0',
      MAKTO_KNOWN_FILES: JSON.stringify(module?.files.map(({ file }) => file) ?? []),
      PYTHONSAFEPATH: '1',
      PYTHONUNBUFFERED: '1',
    };
    // Detached, or Ctrl-C would reach it first and look like a crash.
    this.#child = spawn(python, ['-m', `makto_native.hosted.${program}`, ...args], { env, detached: true });
    let output = '';
    const keep = (text: string): void => {
      output = (output + text).slice(-32_000);
    };
    createInterface(this.#child.stdout).on('line', (line) => {
      // A script that wraps the interpreter may print something first.
      if (line.startsWith('{')) onMessage(JSON.parse(line));
      else keep(`${line}\n`);
    });
    this.#child.stderr.setEncoding('utf8').on('data', keep);
    this.#child.stdin.on('error', () => {});
    this.#child.on('error', ({ message }) => keep(`${message}. Check python.interpreter`));
    this.#child.on('exit', () => killGroup(this.#child.pid));
    this.#child.on('close', (_code, signal) => {
      this.#ended = true;
      onExit(`${output.trim()}${signal ? `\n(${signal})` : ''}`);
    });
  }

  get ended(): boolean {
    return this.#ended;
  }

  send(message: object): void {
    this.#child.stdin.write(`${JSON.stringify(message)}\n`);
  }

  set busy(busy: boolean) {
    const { stdin, stdout, stderr } = this.#child;
    for (const handle of [this.#child, ...([stdin, stdout, stderr] as Socket[])]) handle[busy ? 'ref' : 'unref']();
    clearTimeout(this.#idle);
    if (!busy) this.#idle = setTimeout(() => this.end(), IDLE_MS).unref();
  }

  /** For code that may be stuck, and would never see its input end. */
  kill(): void {
    this.#ended = true;
    if (this.#child.exitCode === null && this.#child.signalCode === null) killGroup(this.#child.pid);
  }

  end(): void {
    this.#ended = true;
    this.#child.stdin.end();
  }
}

/** A new process reads a module from the disk, where it must still be the one that the work is named after. */
function requireUnedited({ files: [main], revision }: OwnModule): void {
  if (main && loadOwnModule(main.file).revision !== revision)
    throw new RunStopped(`${main.file}, or a file that it uses, was edited while this stage was using it.`);
}
