// A workspace keeps to itself, and holds no key.
import { once } from 'node:events';
import { cpSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { globSync } from 'tinyglobby';
import { describe, expect, test } from 'vitest';
import { freePort } from '../../src/lib/ports.js';
import { cliFor } from '../support/cli.js';
import { completion, gatedEndpoint, legalAnswer, mockEndpoint, refusal } from '../support/endpoint.js';
import { eventually } from '../support/eventually.js';
import { GAME } from '../support/games.js';
import { servedWorkspace } from '../support/worker.js';
import { scratch, writeFile } from '../support/workspace.js';

const configFor = (model) =>
  writeFile('battle.yaml', { game: GAME, agents: { model }, battle: { games: 1, seating: { self_play: 'model' } } });

describe('a key', () => {
  const KEY = 'quite-secret-0123456789';
  const filesWithKey = (folder) =>
    globSync('**', { cwd: folder, absolute: true, dot: true }).filter((file) => readFileSync(file).includes(KEY));

  test.each([
    ['by its field', { extra_body: { upstream: { api_key: KEY } } }, {}, 'extra_body.upstream.api_key'],
    ['by a field in another spelling', { extra_body: { clientSecret: KEY } }, {}, 'extra_body.clientSecret'],
    ['in an address', { extra_body: { api_base: `https://me:${KEY}@gateway.invalid` } }, {}, 'extra_body.api_base'],
    ['by its look', { extra_body: { auth: `Bearer ${KEY}` } }, {}, 'extra_body.auth'],
    ['by the environment', { base_url: `http://127.0.0.1:1/${KEY}/v1` }, { GATEWAY_TOKEN: KEY }, 'base_url'],
  ])('in a config is known %s, and refused before anything is written', async (_name, settings, env, field) => {
    const workspace = scratch();
    const agent = { type: 'compatible', model: 'mock', base_url: 'http://127.0.0.1:1/v1', ...settings };
    const said = await cliFor(workspace, env).refusal('battle', configFor(agent));
    expect(said).toContain(`agents.model.${field}: this looks like a key`);
    expect([said.includes(KEY), readdirSync(workspace)]).toEqual([false, []]);
  });

  test('from the environment is sent in extra_body, and is not stored even if the server repeats it', async () => {
    using endpoint = await mockEndpoint((body, { count }) =>
      count === 1
        ? refusal(400, { code: 'content_filter', message: `Not for ${body.api_key}.` })
        : completion(`${legalAnswer(body)} ${body.api_key}`),
    );
    const workspace = scratch();
    const cli = cliFor(workspace, { UPSTREAM: KEY });
    await cli.json('battle', configFor({ ...endpoint.agent, extra_body: { api_key: { from_env: 'UPSTREAM' } } }));
    expect(endpoint.requests[0].body.api_key).toBe(KEY);
    expect(JSON.stringify(await cli.sql('FROM turns'))).not.toContain(KEY);
    expect(filesWithKey(workspace)).toEqual([]);
  });

  test('in OPENAI_BASE_URL is not stored with an error', async () => {
    using endpoint = await mockEndpoint(() => refusal(503, { message: `Down. No /${KEY}/v1` }));
    const workspace = scratch();
    const env = { OPENAI_API_KEY: 'other', OPENAI_BASE_URL: `http://me:${KEY}@127.0.0.1:${endpoint.port}/${KEY}/v1` };
    const said = await cliFor(workspace, env).refusal(
      'battle',
      configFor({ type: 'openai', model: 'm', retry_for_s: 1 }),
    );
    expect([said.includes('HTTP 503: Down.'), said.includes(KEY), filesWithKey(workspace)]).toEqual([true, false, []]);
  });
});

describe('beside a worker', () => {
  const { workspace, cli, temporal } = servedWorkspace();

  test('a copy of the workspace gets its own games', async () => {
    const copy = join(scratch(), 'copy');
    cpSync(workspace, copy, { recursive: true });
    await cliFor(copy).json('battle', configFor({ type: 'random' }));
    expect([(await cliFor(copy).sql('FROM games')).length, await cli.sql('FROM games')]).toEqual([1, []]);
  });

  test("another workspace's run is turned away", async () => {
    const input = JSON.stringify({ config: configFor({ type: 'random' }), workspace: '/elsewhere' });
    const { stdout } = await temporal('execute', '--type', 'battle', '--task-queue', 'makto', '--input', input);
    expect([stdout.includes('This run belongs to /elsewhere'), await cli.json('runs')]).toEqual([true, []]);
  });

  test('a new budget for stopped runs leaves a live one alone', async () => {
    using endpoint = await gatedEndpoint();
    const input = JSON.stringify({ config: configFor(endpoint.agent), max_calls: 500 });
    const live = temporal('execute', '--type', 'battle', '--task-queue', 'makto', '--input', input);
    await eventually(() => endpoint.requests).toHaveLength(1);
    expect(await cli.json('resume', '--max-calls', 1)).toEqual([]);
    endpoint.open();
    expect((await live).exitCode).toBe(0);
    expect(await cli.json('runs')).toMatchObject([{ status: 'finished', limits: { max_calls: 500 } }]);
  });
});

test("a workspace of any name holds all of a pipeline's files, and its worker's", async () => {
  const parent = scratch();
  const name = `run #2 ?a=%41 \\[b] {c,d} it's "é" *`;
  mkdirSync(join(parent, name));
  const cli = cliFor(join(parent, name));
  const worker = cli.start('worker', '--port', await freePort());
  await once(worker.stdout, 'data');
  const also = '[{candidate: sensible, baseline: random, pairs: 1}]';
  const { evaluations, kto_model } = await cli
    .json('run', 'smoke', '--set', `evaluation.also=${also}`)
    .finally(() => worker.kill('SIGINT'));
  await worker;
  expect(evaluations.map(({ candidate }) => candidate)).toEqual([kto_model, 'sensible']);
  expect([readdirSync(parent), readdirSync(join(parent, name, 'temporal')).includes('temporal.db')]).toEqual([
    [name],
    true,
  ]);
});
