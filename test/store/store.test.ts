import { appendFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { nativePython } from '../../src/runtime/python.js';
import { Attempt } from '../../src/store/journal.js';
import { TABLES } from '../../src/store/tables.js';
import { Workspace } from '../../src/store/workspace.js';
import { scratch, writeFile } from '../support/workspace.js';

describe('numbers', () => {
  const query = (sql) => Workspace.open(scratch()).query(sql);

  test('are numbers at any depth', async () =>
    expect(
      await query("SELECT count(*) AS n, sum(x) AS total, 1.5 AS part, {'all': list(x)} AS deep FROM range(3) t(x)"),
    ).toEqual([{ n: 3, total: 3, part: 1.5, deep: { all: [0, 1, 2] } }]));

  test('beyond the safe range are an error', () =>
    expect(query('SELECT [9007199254740993]')).rejects.toThrow('too large'));

  test('are not cut short by an error late in a result', () =>
    expect(query("SELECT if(x < 900000, x, error('late')) FROM range(1000000) t(x)")).rejects.toThrow('late'));
});

test('every view of an empty workspace has its columns', async () => {
  const workspace = Workspace.open(scratch());
  expect((await workspace.query('SHOW TABLES')).map(({ name }) => name)).toEqual(
    [...Object.keys(TABLES), 'runs', 'models', 'datasets'].sort(),
  );
  expect(
    await workspace.query('SELECT game_id, turn, seat, phase, kind, target, prompt, response, fallback FROM turns'),
  ).toEqual([]);
});

test('parts have one schema whatever they hold, in DuckDB and in Python, in a folder of any name', async () => {
  const workspace = Workspace.create(join(scratch(), "it's [a=1] *"));
  const row = {
    dataset_id: 'd',
    row_id: '1',
    split: 'train',
    group_id: 'g',
    game_id: null,
    turn: null,
    kind: 'k',
    role: null,
    day: null,
    copies: 1,
    rejected: null,
  };
  const first = { ...row, prompt: [], completion: '', label: null };
  const second = { ...row, prompt: [{ role: 'user', content: '2024-01-01 \0 狼 🐺' }], completion: '1', label: false };
  for (const [id, rows] of Object.entries({
    a: [first],
    b: [],
    c: [second, { ...second, completion: 'half \ud83d' }],
  })) {
    await workspace.ensure('datasets', id, (draft) => draft.append('dataset_rows', rows).then(() => ({})));
  }
  const expected = [first, second, { ...second, completion: 'half \uFFFD' }];
  expect(await workspace.query('FROM dataset_rows ORDER BY completion')).toEqual(expected);

  const read =
    'import json, sys, pyarrow as pa, pyarrow.parquet as pq\nprint(json.dumps(pa.concat_tables(pq.ParquetFile(p).read() for p in sys.argv[1:]).to_pylist()))';
  const files = ['a', 'b', 'c'].map((id) => workspace.path('datasets', id, 'dataset_rows.parquet'));
  expect(JSON.parse((await execa(await nativePython({ note() {} }), ['-c', read, ...files])).stdout)).toEqual(expected);
});

test('a part whose building fails leaves nothing behind', async () => {
  const workspace = Workspace.create(scratch());
  await expect(workspace.ensure('batches', 'x', () => Promise.reject(new Error('No.')))).rejects.toThrow('No.');
  expect([readdirSync(workspace.root), readdirSync(workspace.path('tmp'))]).toEqual([
    ['tmp', 'views.sql', 'workspace.json'],
    [],
  ]);
});

test('a published part takes away its other drafts, and whoever was at one gets that part', async () => {
  const workspace = Workspace.create(scratch());
  const stall = (collection, id) => {
    let goOn = () => {};
    let ended;
    const begun = new Promise((begin) => {
      ended = workspace.ensure(collection, id, async () => {
        await new Promise((resolve) => {
          goOn = resolve;
          begin();
        });
        return { by: 'the slow one' };
      });
    });
    return begun.then(() => () => {
      goOn();
      return ended;
    });
  };
  const [rival, longerName, otherCollection] = await Promise.all([
    stall('batches', 'x'),
    stall('batches', 'x-1'),
    stall('datasets', 'x'),
  ]);
  await workspace.ensure('batches', 'x', async () => ({ by: 'the quick one' }));
  expect(readdirSync(workspace.path('tmp'))).toHaveLength(2);
  expect(await rival()).toEqual({ by: 'the quick one' });
  expect([await longerName(), await otherCollection()]).toMatchObject([{ by: 'the slow one' }, { by: 'the slow one' }]);
  expect(readdirSync(workspace.path('tmp'))).toEqual([]);
});

test('a workspace of a newer format is refused', () => {
  const folder = scratch();
  writeFile('workspace.json', { format: 99 }, folder);
  expect(() => Workspace.open(folder)).toThrow('has format 99');
});

describe('a journal', () => {
  const answer = (text) => async () => ({ text });

  test('gives back what was answered, though its last line is torn', async () => {
    const root = scratch();
    const first = await Attempt.claim(root);
    await using before = first.journal('game');
    await before.once('a', answer('paid'));
    appendFileSync(join(first.folder, 'game.jsonl'), '\n["b",{"te');
    await using after = (await Attempt.claim(root)).journal('game');
    expect([await after.once('a', answer('again')), await after.once('b', answer('new'))]).toEqual([
      { text: 'paid' },
      { text: 'new' },
    ]);
  });

  test('of a replaced attempt can neither call, nor overrule its successor, nor publish', async () => {
    const workspace = Workspace.create(scratch());
    const root = workspace.path('journals', 'work');
    const stale = await Attempt.claim(root);
    await using old = stale.journal('game');
    await old.once('a', answer('first'));
    await old.once('b', async () => {
      await using successor = (await Attempt.claim(root)).journal('game');
      await successor.once('b', answer('kept'));
      return { text: 'late' };
    });

    await expect(old.once('c', answer('more'))).rejects.toThrow('newer attempt');
    await expect(workspace.ensure('batches', 'x', async () => ({}), stale.folder)).rejects.toThrow('ENOENT');
    await using third = (await Attempt.claim(root)).journal('game');
    expect(await third.once('b', answer('again'))).toEqual({ text: 'kept' });
  });
});
