import { appendFileSync, mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { createInterface } from 'node:readline';
import { execa } from 'execa';
import { ifThereIsRoom, WorkerLeaving } from '../lib/errors.js';

/**
 * Runs the command, and a watcher of a pipe that we hold open. That pipe closes however we end,
 * `kill -9` included; the watcher then asks the process group to stop and, within ten seconds, forces it.
 * It is a shell so that it outlives even `killall node`.
 */
const EXIT_WITH_PARENT = `
exec 3<&0
(
  trap '' TERM
  cat <&3
  kill -TERM 0
  waited=0
  while kill -0 $$ && [ $waited -lt 100 ]; do sleep 0.1; waited=$((waited + 1)); done
  kill -KILL 0
) >/dev/null 2>&1 &
exec "$@" </dev/null 3<&-`;

interface ChildOptions {
  /** Gets all that the child prints. */
  log: string;
  env?: Record<string, string>;
  cwd?: string;
  /** Stops the child. */
  signal?: AbortSignal;
  /** For a child that saves its work on SIGTERM: how long it may take, if this worker is leaving. */
  graceMs?: number;
  onLine?(line: string): void;
}

export interface Child extends AsyncDisposable {
  exited: Promise<{ code: number; killed: boolean }>;
  /** The end of the log, for an error message. */
  logTail(): string;
}

/** Starts a process that ends when it is disposed of, or when this one ends in any way. */
export function startChild(
  command: string,
  args: string[],
  { log, env, cwd, signal, graceMs, onLine }: ChildOptions,
): Child {
  signal?.throwIfAborted();
  mkdirSync(dirname(log), { recursive: true });
  const child = execa('/bin/sh', ['-c', EXIT_WITH_PARENT, 'makto', command, ...args], {
    env,
    cwd,
    detached: true,
    forceKillAfterDelay: false,
    buffer: false,
    reject: false,
  });
  let tail = '';
  const keep = (text: string): void => {
    tail = (tail + text).slice(-2000);
    ifThereIsRoom(() => appendFileSync(log, text));
  };
  createInterface(child.stdout).on('line', (line) => {
    keep(`${line}\n`);
    ifThereIsRoom(() => onLine?.(line));
  });
  child.stderr.setEncoding('utf8').on('data', keep);
  // Whatever the command left behind would otherwise hold its output open, and perhaps a GPU.
  child.once('exit', () => killGroup(child.pid));
  const stop = (): unknown => child.stdin.end();
  let grace: NodeJS.Timeout | undefined;
  const onAbort = (): void => {
    if (!graceMs || !(signal?.reason instanceof WorkerLeaving)) return void stop();
    child.kill('SIGTERM');
    grace = setTimeout(stop, graceMs);
  };
  signal?.addEventListener('abort', onAbort);

  const exited = child.then(({ exitCode, isTerminated }) => {
    signal?.removeEventListener('abort', onAbort);
    clearTimeout(grace);
    return { code: exitCode ?? 1, killed: isTerminated };
  });
  return {
    exited,
    logTail: () => `${tail.trim().split('\n').slice(-12).join('\n')}\n(from ${log})`,
    async [Symbol.asyncDispose]() {
      stop();
      await exited;
    },
  };
}

export function killGroup(leader: number | undefined): void {
  try {
    if (leader) process.kill(-leader, 'SIGKILL');
  } catch {
    // The group is already empty.
  }
}
