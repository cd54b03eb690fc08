import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { execa } from 'execa';
import { beforeAll, describe, expect, test } from 'vitest';
import { packagePath } from '../../src/package.js';
import { readJson } from '../../src/store/json.js';
import { cliFor } from '../support/cli.js';
import { scratch } from '../support/workspace.js';

Runtime.install({ logger: new DefaultLogger('ERROR') });

const records = readdirSync(packagePath('test/frozen')).filter((name) => !name.endsWith('.ts'));
const replay = (history, workflowId) =>
  Worker.runReplayHistory(
    { workflowBundle: { codePath: packagePath('dist/workflow-bundle.js') } },
    history,
    workflowId,
  );

describe.each(records)('what %s stored', (name) => {
  const folder = scratch();
  const cli = cliFor(join(folder, 'workspace'), {}, { ownProcess: true });
  beforeAll(() => execa('tar', ['-xzf', packagePath('test/frozen', name, 'record.tar.gz')], { cwd: folder }));

  test('opens whole, in every view', async () => {
    for (const [view, rows] of Object.entries(readJson(join(folder, 'views.json')))) {
      const columns = Object.keys(rows[0] ?? {}).map((column) => `"${column}"`);
      expect(await cli.sql(`SELECT ${columns.join(', ') || '*'} FROM ${view} ORDER BY ALL`), view).toEqual(rows);
    }
  });

  test('has a run that goes on, with its model and the answers in its journals', async () => {
    const [{ turns, run_id }] = await cli.json('resume', '--max-calls', 10_000);
    const runs = await cli.json('runs');
    expect(runs.filter(({ status }) => status !== 'finished')).toEqual([]);
    expect(runs.find((run) => run.run_id === run_id).spent.calls).toBe(turns);
  });

  test('has histories that replay against the workflows as they are now', async () => {
    const histories = Object.entries(readJson(join(folder, 'histories.json')));
    expect(histories.length).toBeGreaterThan(5);
    for (const [workflowId, history] of histories) await replay(history, workflowId);

    const [[workflowId, history]] = histories;
    const reordered = JSON.parse(JSON.stringify(history).replace('"preflight"', '"battle"'));
    await expect(replay(reordered, workflowId)).rejects.toThrow(/Nondeterminism/i);
  });
});
