import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { request } from 'undici';
import { expect, test } from 'vitest';
import { startUi, textOf, visit } from '../support/browser.js';
import { cliFor } from '../support/cli.js';
import { scratch } from '../support/workspace.js';

const workspace = join(scratch(), 'new');
const cli = cliFor(workspace);
const local = await startUi(cli);
const statusOf = async (url, headers = {}, options = {}) => {
  const response = await request(url, { headers, ...options });
  await response.body.dump();
  return response.statusCode;
};

test('it listens on loopback alone, and refuses foreign names and origins', async () => {
  const { url } = local;
  const { port, host, hostname } = new URL(url);
  expect(hostname).toBe('127.0.0.1');
  await expect(request(`http://127.0.0.2:${port}/`)).rejects.toMatchObject({ code: 'ECONNREFUSED' });
  for (const path of ['/', '/api/runs', '/api/seat/key', '/seat/key']) {
    for (const name of ['other.example', `localhost.other.example:${port}`])
      expect(await statusOf(url + path, { host: name })).toBe(403);
    for (const origin of ['http://other.example', 'null', 'http://127.0.0.1:1'])
      expect(await statusOf(url + path, { origin })).toBe(403);
  }
  expect(await statusOf(`${url}/api/tables`, { origin: 'http://other.example' }, { method: 'POST', body: '{}' })).toBe(
    403,
  );
  expect(await statusOf(`${url}/api/runs`, { origin: `http://${host}` })).toBe(200);
  expect(await statusOf(`${url}/api/runs`, { host: 'localhost:9' })).toBe(200);
});

test.each([
  ['--host', '127.0.0.2'],
  ['--allow-host', 'proxy.example'],
])('with %s it needs its token, which the browser then keeps', async (...exposure) => {
  const { url, token } = await startUi(cli, ...exposure);
  const wrong = token.replace(/^./, (first) => (first === '0' ? '1' : '0'));
  for (const path of ['/', '/api/runs', `/api/runs?token=${wrong}`, '/api/runs?token=', '/seat/key/../../api/runs'])
    expect(await statusOf(url + path)).toBe(401);
  expect(await statusOf(`${url}/api/runs`, { authorization: `Bearer ${wrong}` })).toBe(401);
  const authorization = `Bearer ${token}`;
  expect(await statusOf(`${url}/api/runs`, { authorization })).toBe(200);
  expect(await statusOf(`${url}/api/runs`, { authorization, host: 'proxy.example' })).toBe(
    exposure.includes('--host') ? 403 : 200,
  );

  const page = await visit(`${url}/games?token=${token}`);
  await textOf(page.locator('.empty')).toContain('No games yet');
  expect(page.url()).toBe(`${url}/games`);
});

test('a wrong request is refused with its cause', async () => {
  const answer = async (path, body) => {
    const response = await request(`${local.url}/api${path}`, body && { method: 'POST', body });
    return `${response.statusCode} ${await response.body.text()}`;
  };
  expect(await answer('/games?page=0')).toMatch(/^400 The address: page/);
  expect(await answer('/games/none')).toBe('404 There is no such game.');
  expect(await answer('/runs/..%2F..')).toBe('404 There is no such run.');
  expect(await answer('/seat/none')).toBe('404 There is no such seat.');
  expect(await answer('/tables', '{"board"')).toMatch(/^400 The request/);
  const table = { board: '7p_seer_witch', language: 'en', people: ['Ann'], opponent: 'random' };
  expect(await answer('/tables', JSON.stringify({ ...table, people: Array(8).fill('') }))).toBe(
    '400 7p_seer_witch has only 7 seats',
  );
  expect(await answer('/tables', JSON.stringify({ ...table, people: ['Ann', ' ann'] }))).toBe(
    '400 Someone is named twice',
  );
  expect(await answer('/tables', JSON.stringify({ ...table, people: ['random'] }))).toMatch(/^400 .* name of an agent/);
  expect(await answer('/tables', JSON.stringify({ ...table, opponent: 'some/model' }))).toMatch(
    /^400 There is no opponent/,
  );
  expect(await answer('/tables', 'x'.repeat(70_000))).toMatch(/^413/);
  expect(await cli.refusal('ui', '--port', new URL(local.url).port)).toContain('check --host and --port');
});

test('every view of an empty workspace says what to do, and none creates it', async () => {
  const page = await visit(local.url);
  const hints = {
    Runs: 'makto run',
    Games: 'makto import',
    Datasets: 'makto dataset',
    Leaderboard: 'makto eval',
    Play: 'New table',
  };
  for (const [name, hint] of Object.entries(hints)) {
    await page.getByRole('link', { name }).click();
    await textOf(page.locator('main')).toContain(hint);
  }
  expect(existsSync(workspace)).toBe(false);
});
