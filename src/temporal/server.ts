import { mkdir, readdir, rename } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import which from 'which';
import { messageOf, RunStopped } from '../lib/errors.js';
import { freePort } from '../lib/ports.js';
import { startChild } from '../runtime/child.js';
import { type Installer, installOnce } from '../runtime/install.js';
import { configuredTemporal, type TemporalAddress, troubleWith } from './client.js';

type TemporalServer = TemporalAddress & AsyncDisposable & { ui?: string };

/** For a long-lived server, which has a web UI. */
interface Ports {
  port: number;
  uiPort?: number;
}

/** As with Temporal's own CLI. With one fixed port, workers that start together would both choose it. */
const UI_PORT_OFFSET = 1000;

/** The configured server, else an embedded one whose database is in `folder`. */
export async function temporalServer(folder: string, installer: Installer, ports?: Ports): Promise<TemporalServer> {
  const server = configuredTemporal();
  if (!server) return startTemporal(folder, installer, ports);
  const trouble = await troubleWith(server);
  if (trouble)
    throw new RunStopped(
      `No Temporal server answers at TEMPORAL_ADDRESS, ${server.address}, for the namespace ${server.namespace}: ${trouble}`,
    );
  return { ...server, [Symbol.asyncDispose]: async () => {} };
}

/** `temporal` on PATH, else conda-forge's build, else the one that Temporal's SDK downloads. */
export async function temporalExecutable(installer: Installer): Promise<string> {
  const find = (name: string): string | null => which.sync(name, { nothrow: true });
  const onPath = find('temporal');
  if (onPath) return resolve(onPath);
  const folder = await installOnce('temporal', 'the Temporal server', installer, async (folder, run) => {
    const conda = find('micromamba') ?? find('conda');
    if (conda)
      await run(conda, ['create', '-y', '-p', folder, '--override-channels', '-c', 'conda-forge', 'temporalio-cli']);
    else await download(join(folder, 'bin'));
  });
  return join(folder, 'bin', 'temporal');
}

async function download(folder: string): Promise<void> {
  await mkdir(folder, { recursive: true });
  try {
    // The SDK has no call that only downloads the server, so one is started and stopped.
    const { TestWorkflowEnvironment } = await import('@temporalio/testing');
    const server = await TestWorkflowEnvironment.createLocal({
      server: { executable: { type: 'cached-download', downloadDir: folder } },
    });
    await server.teardown();
  } catch (error) {
    throw new RunStopped(
      `Temporal could not be downloaded (${messageOf(error)}). Put its CLI on PATH, or set TEMPORAL_ADDRESS.`,
    );
  }
  const [file = ''] = await readdir(folder);
  await rename(join(folder, file), join(folder, 'temporal'));
}

/** Starts a development server on loopback, with its database in `folder`. */
async function startTemporal(folder: string, installer: Installer, ports?: Ports): Promise<TemporalServer> {
  const { port: wantedPort, uiPort: wantedUiPort } = ports ?? {};
  const executable = await temporalExecutable(installer);
  const port = await freePort('127.0.0.1', wantedPort);
  if (wantedPort && port !== wantedPort) {
    throw new RunStopped(
      `Port ${wantedPort} is taken. To use the Temporal server there, set TEMPORAL_ADDRESS=localhost:${wantedPort}; or choose another --port.`,
    );
  }
  const uiPort = ports && (await freePort('127.0.0.1', wantedUiPort ?? Math.min(port + UI_PORT_OFFSET, 65_535)));
  if (wantedUiPort && uiPort !== wantedUiPort)
    throw new RunStopped(`Port ${wantedUiPort} is taken: choose another --ui-port.`);
  const listening = [
    '--ip',
    '127.0.0.1',
    '--port',
    String(port),
    ...(uiPort ? ['--ui-port', String(uiPort)] : ['--headless']),
  ];
  // The path is relative because Temporal makes a URL of it, which a # or ? in the folder's name would cut short.
  const database = ['--db-filename', 'temporal.db'];
  const pragmas = ['--sqlite-pragma', 'journal_mode=WAL', '--sqlite-pragma', 'synchronous=NORMAL'];
  const args = ['server', 'start-dev', ...listening, ...database, ...pragmas, '--log-level', 'error'];
  const child = startChild(executable, args, { log: join(folder, 'temporal.log'), cwd: folder });
  const server = {
    address: `127.0.0.1:${port}`,
    namespace: 'default',
    ...(uiPort && { ui: `http://127.0.0.1:${uiPort}` }),
  };
  let exited = false;
  child.exited.then(() => {
    exited = true;
  });
  for (const deadline = Date.now() + 60_000; !exited && Date.now() < deadline; await sleep(100)) {
    if (!(await troubleWith(server))) return { ...server, [Symbol.asyncDispose]: child[Symbol.asyncDispose] };
  }
  await child[Symbol.asyncDispose]();
  throw new RunStopped(`The Temporal server did not start:\n${child.logTail()}`);
}
