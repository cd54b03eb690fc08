import { readdirSync, readlinkSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa, type ResultPromise } from 'execa';
import { troubleWith } from '../../src/temporal/client.js';
import { temporalExecutable } from '../../src/temporal/server.js';

export async function until(done: () => boolean | Promise<boolean>, what: string, seconds = 300): Promise<void> {
  for (const deadline = Date.now() + seconds * 1000; !(await done()); await sleep(100))
    if (Date.now() > deadline) throw new Error(`Waited ${seconds} s for ${what}`);
}

/** A server as a user would start it, apart from makto. */
export async function separateTemporal(
  address: string,
  database: string,
  namespace = 'default',
): Promise<{ server: ResultPromise }> {
  const [ip = '', port = ''] = address.split(':');
  // On any one address but loopback, its services cannot find each other. Only a private network gets here.
  const listenOn = ip === '127.0.0.1' ? ip : '0.0.0.0';
  const options = ['--headless', '--ip', listenOn, '--port', port, '--db-filename', database, '--namespace', namespace];
  const executable = await temporalExecutable({ note: console.error });
  const server = execa(executable, ['server', 'start-dev', ...options, '--sqlite-pragma', 'journal_mode=WAL'], {
    reject: false,
    stdio: 'ignore',
  });
  await until(async () => !(await troubleWith({ address, namespace })), 'Temporal');
  return { server: server as ResultPromise };
}

/** The ids of those children of some processes that run one of `native/`'s programs. */
export async function childrenRunning(program: 'train' | 'serve', parents: (number | undefined)[]): Promise<number[]> {
  const { stdout } = await execa('ps', ['-ww', '-o', 'pid=,args=', '--ppid', parents.join()], { reject: false });
  return stdout
    .split('\n')
    .filter((line) => line.includes(`-m makto_native.${program} `))
    .map((line) => Number.parseInt(line, 10));
}

/** The process must be stopped, or the list could change as it is read. */
export const filesOpenIn = (pid: number): string[] =>
  readdirSync(`/proc/${pid}/fd`).map((descriptor) => readlinkSync(`/proc/${pid}/fd/${descriptor}`));

/** Runs this script again in Linux namespaces of its own, and exits as it did. Returns whether it is in them already. */
export async function withinNamespaces(kinds: string[]): Promise<boolean> {
  if (process.env.MAKTO_BENCH_UNSHARED) return true;
  const flags = ['--user', '--map-root-user', ...kinds];
  if ((await execa('unshare', [...flags, 'true'], { reject: false })).failed) return false;
  const options = { env: { MAKTO_BENCH_UNSHARED: '1' }, stdio: 'inherit', reject: false } as const;
  process.exit((await execa('unshare', [...flags, ...process.argv], options)).exitCode ?? 1);
}

/** A command line that runs another under a host name of its own, as if on another machine. It needs `withinNamespaces`. */
export const onHost = (name: string, command: readonly string[]): string[] => [
  ...['unshare', '--uts', 'sh', '-c', 'hostname "$0" && exec "$@"', name],
  ...command,
];
