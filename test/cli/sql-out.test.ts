import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { cliFor } from '../support/cli.js';
import { labelledGames } from '../support/games.js';
import { scratch } from '../support/workspace.js';

test("Parquet holds a query's rows, in order and with their types", async () => {
  const [cli, out] = [cliFor((await labelledGames(2)).root), join(scratch(), "it's.parquet")];
  const query = 'SELECT game_id, turn, fallback, messages FROM turns ORDER BY turn DESC, game_id';
  const rows = await cli.sql(query);
  expect(await cli.json('sql', `${query}; -- all of them`, '--out', out)).toEqual({ out, rows: rows.length });
  expect(await cli.sql(`FROM '${out.replace("'", "''")}'`)).toEqual(rows);
  expect(await cli.refusal('sql', 'SELECT 1', '--out', out)).toContain('is there already');
});

test('in CSV, lists are JSON and texts are never formulas', async () => {
  const out = join(scratch(), 'result.CSV');
  const query = `SELECT '=1+1' AS "a ""b"" c", -1 AS number, [{said: 'a, "b"'}] AS list, 'two' || chr(10) || 'lines' AS text`;
  await cliFor(scratch()).json('sql', query, '--out', out);
  expect(parse(readFileSync(out), { columns: true })).toEqual([
    { 'a "b" c': "'=1+1", number: '-1', list: JSON.stringify([{ said: 'a, "b"' }]), text: 'two\nlines' },
  ]);
});

test.each([
  ['SELECT 1', 'result.xlsx', 'ends in .csv or .parquet'],
  ['SELECT nothing', 'result.csv', 'nothing'],
  ['DROP TABLE games', 'result.csv', 'only reads'],
])('%s to %s is refused, and leaves no file', async (query, name, message) => {
  const out = join(scratch(), name);
  expect(await cliFor(scratch()).refusal('sql', query, '--out', out)).toContain(message);
  expect(existsSync(out)).toBe(false);
});
