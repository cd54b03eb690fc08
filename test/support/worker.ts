import { once } from 'node:events';
import { execa } from 'execa';
import { afterAll, beforeAll, expect } from 'vitest';
import { freePort } from '../../src/lib/ports.js';
import { temporalExecutable } from '../../src/temporal/server.js';
import { cliFor, processesMentioning } from './cli.js';
import { scratch } from './workspace.js';

/** A workspace with a long-lived worker for the tests of one file, and Temporal's own command line on its server. */
export function servedWorkspace(env = {}) {
  const workspace = scratch();
  const cli = cliFor(workspace, env);
  let port;
  let worker;
  let greeting;
  beforeAll(async () => {
    port = await freePort();
    worker = cli.start('worker', '--port', port);
    const exited = worker.then(({ stderr }) => expect.fail(stderr));
    greeting = String(await Promise.race([once(worker.stdout, 'data'), exited]));
  });
  afterAll(async () => {
    worker.kill('SIGINT');
    expect((await worker).exitCode).toBe(0);
    expect(await processesMentioning(workspace)).toEqual([]);
  });
  const temporal = async (...args) =>
    execa(
      await temporalExecutable({ note() {} }),
      ['workflow', ...args, '--address', `127.0.0.1:${port}`, '--output', 'json'],
      { reject: false },
    );
  return { workspace, cli, temporal, greeting: () => greeting };
}
