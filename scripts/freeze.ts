// Records a small workspace and its workflows' histories, which `test/frozen/` then holds every later version to.
// `node dist/scripts/freeze.js NAME`: add a record when the format or a workflow changes, and never replace one.
import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { historyToJSON } from '@temporalio/common/proto-utils';
import { execa } from 'execa';
import getPort from 'get-port';
import { makto, settings } from '../bench/support/command.js';
import { intoNewFolder } from '../src/formats/new-folder.js';
import { overrule } from '../src/labels/overrules.js';
import { packagePath } from '../src/package.js';
import { temporalClient } from '../src/runtime/temporal-client.js';
import { writeJson } from '../src/store/json.js';
import { TABLES } from '../src/store/tables.js';
import { Workspace } from '../src/store/workspace.js';

const [name] = process.argv.slice(2);
if (!name) throw new Error('Name the record, such as format-1');
const folder = mkdtempSync(join(tmpdir(), 'makto-'));
const workspace = Workspace.create(join(folder, 'workspace'));
const address = `127.0.0.1:${await getPort()}`;
const worker = makto(workspace.root, ['worker', '--port', address.split(':')[1] as string]);
await once(worker.stdout as Readable, 'data');

const TINY = settings({
  records: [],
  'demonstrations.games': 4,
  'sft.base': { layers: 1, width: 8, heads: 2, feed_forward: 8, vocabulary: 400 },
  'battle.games': 4,
  'evaluation.pairs': 1,
});
const run = async (...args: (string | number)[]) =>
  JSON.parse((await makto(workspace.root, [...args, ...TINY], { stderr: 'inherit' })).stdout as string);

const { sft_model } = await run('run', 'smoke');
const started = settings({ 'use.sft_model': sft_model });
await run('run', 'smoke', ...started, ...settings({ generations: 1, promotion: { max_pairs: 2 } }));
const grpo = { opponent: 'random', updates: 1, tasks: 1, group_size: 4, validation_tasks: 1, device: 'cpu' };
await run('run', 'smoke', ...started, ...settings({ grpo }));
await run('dataset', 'kto', '--config', 'smoke');
await run('eval', '--tournament', 'sensible', 'flawed', 'random', '--config', 'smoke');
// Left unfinished, with paid answers in its journals.
await run('battle', 'smoke', ...started, '--seed', 2, '--max-calls', 20).catch(() => {});
const [turn] = await workspace.query<{ game_id: string; turn: number }>('SELECT game_id, turn FROM labels LIMIT 1');
await overrule(workspace, { ...(turn as NonNullable<typeof turn>), label: 'omit', note: 'A slip of the tongue.' });

await using client = await temporalClient({ address, namespace: 'default' });
const histories: Record<string, unknown> = {};
for await (const { workflowId, runId } of client.workflow.list()) {
  const history = await client.workflow.getHandle(workflowId, runId).fetchHistory();
  // Replaying reads neither, and they hold the config over and over, and this machine's paths.
  for (const event of history.events ?? []) delete event.activityTaskScheduledEventAttributes?.input;
  const text = historyToJSON(history).replaceAll(`@${hostname()}`, '@host');
  histories[workflowId] = JSON.parse(text, (key, value) => (key === 'stackTrace' ? undefined : value));
}
worker.kill('SIGINT');
await worker;

const views: Record<string, unknown> = {};
for (const view of Object.keys(TABLES)) views[view] = await workspace.query(`FROM ${view} ORDER BY ALL`);
writeJson(join(folder, 'views.json'), views);
writeJson(join(folder, 'histories.json'), histories);
const left = ['temporal', 'workers', 'tmp', '*.log', 'attempt.json'].map((pattern) => `--exclude=${pattern}`);
const out = packagePath('test/frozen', name);
await intoNewFolder(out, () =>
  execa('tar', [...left, '--owner=0', '--group=0', '-czf', join(out, 'record.tar.gz'), ...readdirSync(folder)], {
    cwd: folder,
  }),
);
rmSync(folder, { recursive: true });
