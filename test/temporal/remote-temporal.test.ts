import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { execa } from 'execa';
import { globSync } from 'tinyglobby';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { separateTemporal } from '../../bench/support/processes.js';
import { freePort } from '../../src/lib/ports.js';
import { cliFor } from '../support/cli.js';
import { mockEndpoint, refusal } from '../support/endpoint.js';
import { scratch, writeFile } from '../support/workspace.js';

const KEY = 'temporal-key-not-to-store';
const BATTLE = ['battle', 'smoke', '--games', 2, '--set', 'battle.seating={self_play: random}'];
const folder = scratch();
const [certificate, privateKey] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
let env;
let stop;

/** Stands before a real server, and lets in only those with the certificate and the key. */
function gateway(address) {
  const behind = connect(`http://${address}`).on('error', () => {});
  const [cert, key] = [readFileSync(certificate), readFileSync(privateKey)];
  return createSecureServer({ cert, key, ca: cert, requestCert: true }).on('stream', (stream, headers) => {
    stream.on('error', () => {});
    if (headers.authorization !== `Bearer ${KEY}`)
      return stream.respond(
        { 'content-type': 'application/grpc', 'grpc-status': 16, 'grpc-message': 'Bad key' },
        { endStream: true },
      );
    const request = stream.pipe(behind.request({ ...headers, ':scheme': 'http' })).on('error', () => stream.close());
    let trailers = {};
    request.on('trailers', (sent) => {
      trailers = sent;
    });
    request.on('response', (response) => {
      if (stream.destroyed) return;
      if (response['grpc-status']) return stream.respond(response, { endStream: true });
      stream.respond(response, { waitForTrailers: true });
      request.pipe(stream.on('wantTrailers', () => stream.sendTrailers(trailers)));
    });
    stream.on('close', () => request.close(8));
  });
}

beforeAll(async () => {
  const names = ['subjectAltName=DNS:temporal.test', 'basicConstraints=CA:FALSE'].flatMap((name) => ['-addext', name]);
  await execa('openssl', [
    'req',
    '-x509',
    '-newkey',
    'rsa:2048',
    '-nodes',
    '-subj',
    '/CN=temporal.test',
    ...names,
    '-out',
    certificate,
    '-keyout',
    privateKey,
  ]);
  const address = `127.0.0.1:${await freePort()}`;
  const { server } = await separateTemporal(address, join(folder, 'temporal.db'), 'lab');
  const gate = gateway(address).listen(0, '127.0.0.1');
  await once(gate, 'listening');
  stop = () => [gate.close(), server.kill('SIGKILL')];
  env = {
    TEMPORAL_ADDRESS: `127.0.0.1:${gate.address().port}`,
    TEMPORAL_NAMESPACE: 'lab',
    TEMPORAL_API_KEY: KEY,
    TEMPORAL_TLS_SERVER_NAME: 'temporal.test',
    TEMPORAL_TLS_SERVER_CA_CERT_PATH: certificate,
    TEMPORAL_TLS_CLIENT_CERT_PATH: certificate,
    TEMPORAL_TLS_CLIENT_KEY_PATH: privateKey,
  };
});
afterAll(() => stop());

test('with TLS, a key and a namespace, a stage waits for the worker of its queue, and is done there', async () => {
  const workspace = scratch();
  const cli = cliFor(workspace, env);
  const command = cli.start(...BATTLE, '--set', 'task_queues.serving=gpu');
  expect(String(await once(command.stderr, 'data'))).toContain('start makto worker --task-queue gpu');
  const worker = cli.start('worker', '--task-queue', 'gpu');
  const { exitCode, stderr } = await command;
  worker.kill('SIGINT');
  await worker;
  expect(exitCode, stderr).toBe(0);

  const files = readdirSync(workspace, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const contentOf = ({ parentPath, name }) => readFileSync(join(parentPath, name));
  expect(JSON.parse(contentOf(files.find(({ name }) => name === 'attempt.json'))).pid).toBe(worker.pid);
  expect(files.filter((file) => contentOf(file).includes(KEY))).toEqual([]);
});

test("a run that began on a command's own queue is resumed on the workers that have come since", async () => {
  const workspace = scratch();
  const cli = cliFor(workspace, env);
  const command = cli.start(...BATTLE, '--set', 'task_queues.serving=late');
  await expect.poll(() => globSync('runs/*/attempt.json', { cwd: workspace }), { timeout: 60_000 }).toHaveLength(1);
  command.kill('SIGINT');
  await command;
  const workers = ['makto', 'late'].map((queue) => cli.start('worker', '--task-queue', queue));
  await Promise.all(workers.map(({ stdout }) => once(stdout, 'data')));
  const resumed = await cli.json('resume');
  for (const worker of workers) worker.kill('SIGINT');
  await Promise.all(workers);
  expect(resumed).toMatchObject([{ games: 2 }]);
});

test("a late stage's wrong key or model is found at the start by its queue's worker, and a queue with none holds nothing up", async () => {
  using endpoint = await mockEndpoint(() => refusal(401, { message: 'Bad key.' }), { models: ['mock'], key: 'right' });
  const workspace = scratch();
  const cli = cliFor(workspace, env);
  const config = writeFile('run.yaml', {
    agents: { gpt: endpoint.agent },
    demonstrations: { agent: 'random', games: 1 },
    sft: { base: { layers: 1, width: 16, heads: 2, feed_forward: 16, vocabulary: 400 } },
    verification: { judge: 'gpt' },
  });
  const worker = cli.start('worker', '--task-queue', 'api');
  await once(worker.stdout, 'data');
  const said = await cli.refusal('run', config, '--set', 'task_queues.serving=api');
  const noModel = ['--set', 'task_queues.training=api', '--set', 'sft.base=/no/folder'];
  const saidOfModel = await cli.refusal('run', config, ...noModel, '--set', 'verification.judge=null');
  worker.kill('SIGINT');
  await worker;
  expect(said).toContain('Bad key. Check its API key.');
  expect(saidOfModel).toContain('sft.base: "/no/folder" is not');

  const rows = ['dataset', 'sft', '--config', config, '--set', 'task_queues.serving=absent'];
  const mix = writeFile('rows.jsonl', { prompt: 'a', completion: 'b' });
  expect(await cli.json(...rows, '--set', `sft_dataset.mix=[${mix}]`)).toMatchObject({ train_rows: 1 });
});

test.each([
  [{ TEMPORAL_API_KEY: 'wrong' }, 'Bad key'],
  [{ TEMPORAL_NAMESPACE: 'lba' }, 'Namespace lba is not found'],
  [{ TEMPORAL_TLS_SERVER_NAME: 'other.test' }, 'other.test'],
  [{ TEMPORAL_TLS_CLIENT_KEY_PATH: '/no/key.pem' }, '/no/key.pem'],
])('%j is refused with its cause', async (wrong, cause) =>
  expect(await cliFor(scratch(), { ...env, ...wrong }).refusal(...BATTLE)).toContain(cause),
);

test('a queue that no worker could reach is refused', async () =>
  expect(await cliFor(scratch()).refusal(...BATTLE, '--set', 'task_queues.training=gpu')).toContain('needs a server'));
