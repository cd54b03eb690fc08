import { join } from 'node:path';
import { execa } from 'execa';
import { globSync } from 'tinyglobby';
import { expect, test } from 'vitest';
import { developmentPython } from '../../scripts/development-python.js';
import { battle } from '../../src/arena/battle.js';
import { extract } from '../../src/labels/extract.js';
import { packagePath } from '../../src/lib/package.js';
import { compact } from '../../src/store/compaction.js';
import { TABLES } from '../../src/store/tables.js';
import { Workspace } from '../../src/store/workspace.js';
import { GAME } from '../support/games.js';
import { scratch, stageContext } from '../support/workspace.js';

const QUERIES = [...Object.keys(TABLES), 'runs', 'models', 'datasets'].flatMap((view) => [
  `SELECT count(*) AS n, coalesce(sum(hash(v::VARCHAR)), 0)::VARCHAR AS contents FROM ${view} v`,
  `SELECT column_name, column_type FROM (DESCRIBE ${view})`,
]);

async function expectSameViews(workspace) {
  const { stdout } = await execa(await developmentPython(), [
    packagePath('test/support/read_views.py'),
    workspace.root,
    ...QUERIES,
  ]);
  expect(JSON.parse(stdout)).toEqual(await Promise.all(QUERIES.map((query) => workspace.query(query))));
}

test('Python sees each row once in a workspace that has just been compacted, twice over', async () => {
  const workspace = Workspace.create(join(scratch(), "it's [a] *folder*"));
  for (const seed of [1, 2, 3, 4, 5]) {
    const context = stageContext({ game: GAME, seed }, { workspace });
    await battle(context, 'battle', { games: 2, concurrency: 2, seating: { self_play: 'flawed' } });
    await extract(context);
    if (seed % 2 === 0)
      for (const collection of ['games', 'labels']) await compact(workspace, collection, { parts: 2, graceMs: 60_000 });
  }
  const [{ n }] = await workspace.query('SELECT count(*) AS n FROM games');
  expect([n, globSync('games/*/games.parquet', { cwd: workspace.root }).length]).toEqual([10, 7]);
  await expectSameViews(workspace);
});

test('and the same in an empty one', () => expectSameViews(Workspace.create(scratch())));

test.each([1, 2])('and in one of format %i, whose files lack columns', async (format) => {
  const folder = scratch();
  await execa('tar', ['-xzf', packagePath(`test/frozen/format-${format}/record.tar.gz`), '-C', folder]);
  const [marker] = globSync('**/workspace.json', { cwd: folder, absolute: true });
  const workspace = Workspace.create(join(marker, '..'));
  expect(await workspace.values('SELECT count(*) > 0 FROM runs')).toEqual([true]);
  await expectSameViews(workspace);
});
