// How close battles come to an endpoint's limit, what 1,000 games at once take in memory, and a game on disk.
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { range, sumBy } from 'es-toolkit';
import { execa } from 'execa';
import { globSync } from 'tinyglobby';
import { sizeOf } from '../../src/lib/lines.js';
import { packagePath } from '../../src/lib/package.js';
import { freePort } from '../../src/lib/ports.js';
import { makto, measured, rounded, settings } from '../support/command.js';

const AT_ONCE = 64;
const GAMES = 640;
const CROWD = 1000;
const BARE_CALLS_EACH = 150;

const root = mkdtempSync(join(tmpdir(), 'makto-bench-'));
const server = execa(process.execPath, [packagePath('dist/bench/battles/server.js'), String(AT_ONCE), '100'], {
  reject: false,
});
const base_url = `http://127.0.0.1:${Number(String((await once(server.stdout, 'data'))[0]))}/v1`;
const pace = async () => (await (await fetch(base_url)).json()) as { calls: number; per_second: number; bytes: number };

async function battle(games: number, concurrency: number, env = {}, workspace = mkdtempSync(join(root, 'battle-'))) {
  const { megabytes } = await measured(
    workspace,
    [
      ...['battle', 'smoke', '--games', games, '--concurrency', concurrency],
      ...settings({
        game: { board: '9p_seer_witch_guard', language: 'zh' },
        agents: { mock: { type: 'compatible', model: 'mock', base_url } },
        'battle.seating': { self_play: 'mock' },
      }),
    ],
    env,
  );
  const stored = sumBy(globSync('games/*/*', { cwd: workspace, absolute: true }), sizeOf);
  return { ...(await pace()), megabytes, kilobytes: stored / games / 1000 };
}

/** A long-lived worker hands its games out in shards, and takes turns on the ledger, even when it is alone. */
async function throughAWorker() {
  const workspace = join(root, 'worker');
  const worker = makto(workspace, ['worker', '--port', await freePort()]);
  await once(worker.stdout as Readable, 'data');
  const measures = await battle(GAMES, AT_ONCE, {}, workspace);
  worker.kill('SIGINT');
  await worker;
  return measures;
}

/** Requests of the same size, with nothing done between them. */
async function bareLoop(bytes: number) {
  const schema = { properties: { 发言: { type: 'string' } } };
  const body = JSON.stringify({
    seed: 0,
    messages: ['狼'.repeat(bytes / 3)],
    response_format: { json_schema: { schema } },
  });
  const caller = async (): Promise<void> => {
    for (const _ of range(BARE_CALLS_EACH))
      await (await fetch(`${base_url}/chat/completions`, { method: 'POST', body })).json();
  };
  await Promise.all(range(AT_ONCE).map(caller));
  return pace();
}

const ours = await battle(GAMES, AT_ONCE);
const bare = await bareLoop(ours.bytes);
const worker = await throughAWorker();
const sdk = await battle(GAMES, AT_ONCE, { NODE_OPTIONS: `--import=${import.meta.resolve('./through-sdk.js')}` });
const crowd = await battle(CROWD, CROWD);
server.kill();
rmSync(root, { recursive: true });
console.log(
  JSON.stringify({
    calls_a_game: rounded(ours.calls / GAMES, 1),
    calls_a_second: {
      makto: rounded(ours.per_second, 0),
      worker: rounded(worker.per_second, 0),
      bare: rounded(bare.per_second, 0),
      sdk: rounded(sdk.per_second, 0),
      crowd: rounded(crowd.per_second, 0),
    },
    megabytes: { [AT_ONCE]: ours.megabytes, [CROWD]: crowd.megabytes },
    kilobytes_a_game: rounded(ours.kilobytes, 1),
    worker_ratio: rounded(worker.per_second / bare.per_second),
    sdk_ratio: rounded(sdk.per_second / bare.per_second),
    ratio: rounded(ours.per_second / bare.per_second),
  }),
);
