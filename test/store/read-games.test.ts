import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { range } from 'es-toolkit';
import { afterEach, beforeAll, beforeEach, expect, test, vi } from 'vitest';
import { readGames, storeGames } from '../../src/store/games.js';
import { Workspace } from '../../src/store/workspace.js';
import { scratch } from '../support/workspace.js';

const ids = range(1200).map((number) => `game${(number * 7) % 1200}`);
const workspace = Workspace.create(scratch());
const temporary = join(scratch(), "it's [a=1] *");

beforeAll(async () => {
  mkdirSync(temporary);
  const records = ids.toSorted().map((game_id) => ({
    game: { game_id, seed: 2 ** 40, stored_at: '2026-01-02T03:04:05.678Z' },
    seats: [2, 1].map((seat) => ({ game_id, seat, reward: 0.1 })),
    turns: [3, 1, 2].map((turn) => ({ game_id, turn, rejected: [{ response: '狼', problem: game_id }] })),
    events: game_id === ids[0] ? [{ game_id, event: 1 }] : [],
  }));
  await storeGames(workspace, records.slice(0, 700));
  await storeGames(workspace, records.slice(700));
});
beforeEach(() => void vi.stubEnv('TMPDIR', temporary));
afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  expect(readdirSync(temporary)).toEqual([]);
});

async function lotsOf(wanted) {
  const lots = [];
  for await (const games of readGames(workspace, wanted)) lots.push(games);
  return lots;
}

test('many games come in the order given, as they do when few are read', async () => {
  const wanted = [ids[5], ...ids, 'missing', ids[0]];
  const lots = await lotsOf(wanted);
  expect(lots.map((games) => games.length)).toEqual([500, 500, 202]);
  expect(lots.flat().map(({ game }) => game.game_id)).toEqual(wanted.filter((id) => id !== 'missing'));
  expect([lots[0]]).toEqual(await lotsOf(wanted.slice(0, 500)));
  expect([lots[2]]).toEqual(await lotsOf(wanted.slice(1000)));
});

test('the stored turns are scanned once, however many games are read', async () => {
  const query = vi.spyOn(workspace, 'query');
  await lotsOf(ids);
  expect(query.mock.calls.filter(([sql]) => sql.includes('FROM turns'))).toHaveLength(1);
});

test('a reader that stops early leaves no files', async () => {
  for await (const _ of readGames(workspace, ids)) {
    expect(readdirSync(temporary)).not.toEqual([]);
    break;
  }
});
