import { once } from 'node:events';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll } from 'vitest';
import { separateTemporal } from '../../bench/support/processes.js';
import { freePort } from '../../src/lib/ports.js';
import { temporalExecutable } from '../../src/temporal/server.js';
import { cliFor } from './cli.js';
import { scratch } from './workspace.js';

/** A Temporal server for the tests of one file. Each call of the result gives a workspace with a namespace of its own. */
export function sharedTemporal() {
  let address;
  let server;
  let namespaces = 0;
  beforeAll(async () => {
    address = `127.0.0.1:${await freePort()}`;
    ({ server } = await separateTemporal(address, join(scratch(), 'temporal.db')));
  });
  afterAll(() => server?.kill('SIGKILL'));

  return async (...environments) => {
    const [workspace, namespace, workers] = [scratch(), `lab-${namespaces++}`, []];
    const env = { TEMPORAL_ADDRESS: address, TEMPORAL_NAMESPACE: namespace };
    const temporal = async (...args) => {
      const { stdout } = await execa(await temporalExecutable({ note() {} }), [...args, '--output', 'json'], { env });
      return stdout.startsWith('{') || stdout.startsWith('[') ? JSON.parse(stdout) : stdout;
    };
    const addWorker = async (own = {}) => {
      const worker = cliFor(workspace, { ...env, ...own }).start('worker');
      workers.push(worker);
      await once(worker.stdout, 'data');
    };
    await temporal('operator', 'namespace', 'create', '--namespace', namespace);
    await Promise.all(environments.map(addWorker));
    return {
      ...cliFor(workspace, env),
      ...{ workspace, temporal, workers, addWorker },
      async [Symbol.asyncDispose]() {
        for (const worker of workers) worker.kill('SIGINT');
        await Promise.all(workers);
      },
    };
  };
}
