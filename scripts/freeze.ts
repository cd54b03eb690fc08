// Records a small workspace, which `test/frozen/` then holds every later version to.
// `node dist/scripts/freeze.js NAME`: add a record when the format  changes, and never replace one.
import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { execa } from 'execa';
import { makto, settings } from '../bench/support/command.js';
import { overrule } from '../src/labels/overrules.js';
import { writeJson } from '../src/lib/json.js';
import { intoNewFolder } from '../src/lib/new-folder.js';
import { packagePath } from '../src/lib/package.js';
import { freePort } from '../src/lib/ports.js';
import { TABLES } from '../src/store/tables.js';
import { Workspace } from '../src/store/workspace.js';

const [name] = process.argv.slice(2);
if (!name) throw new Error('Name the record, such as format-1');
const folder = mkdtempSync(join(tmpdir(), 'makto-'));
const workspace = Workspace.create(join(folder, 'workspace'));

const worker = makto(workspace.root, ['worker', '--port', await freePort()]);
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
// An agent in code, with a system prompt, and pairs from forks.
const code = join(folder, 'workspace', 'agent.js');
writeFileSync(
  code,
  'export default (turn) => { turn.memory.phase = turn.phase; return turn.ask(turn.messages, turn.schema); };',
);
await run(
  'battle',
  'smoke',
  ...started,
  '--seed',
  3,
  ...settings({ sampling: { code, system_prompt: 'Be wary.', max_tokens: 32 } }),
);
const forks = settings({
  'labels.counterfactual': { turns_per_game: 9, kinds: ['vote', 'action'], rollout_agent: 'sensible' },
});
const { batch } = await run('battle', 'smoke', '--seed', 4, ...settings({ 'battle.seating': { self_play: 'random' } }));
await run('dataset', 'dpo', '--config', 'smoke', '--batch', batch, ...forks);
// Left unfinished, with paid answers in its journals.
await run('battle', 'smoke', ...started, '--seed', 2, '--max-calls', 20).catch(() => {});
const [turn] = await workspace.query<{ game_id: string; turn: number }>('SELECT game_id, turn FROM labels LIMIT 1');
await overrule(workspace, { ...(turn as NonNullable<typeof turn>), label: 'omit', note: 'A slip of the tongue.' });

worker.kill('SIGINT');
await worker;

const views: Record<string, unknown> = {};
for (const view of Object.keys(TABLES)) views[view] = await workspace.query(`FROM ${view} ORDER BY ALL`);
writeJson(join(folder, 'views.json'), views);

const left = ['temporal', 'workers', 'tmp', '*.log', 'attempt.json'].map((pattern) => `--exclude=${pattern}`);
const out = packagePath('test/frozen', name);
await intoNewFolder(out, () =>
  execa('tar', [...left, '--owner=0', '--group=0', '-czf', join(out, 'record.tar.gz'), ...readdirSync(folder)], {
    cwd: folder,
  }),
);
rmSync(folder, { recursive: true });
