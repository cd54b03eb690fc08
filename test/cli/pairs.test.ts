// From a user's file of pairs to a DPO model, and both out again.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { readChatRows } from '../../src/datasets/user-rows/chat-rows.js';
import { exportDataset } from '../../src/exchange/dataset-export.js';
import { Workspace } from '../../src/store/workspace.js';
import { servedWorkspace } from '../support/worker.js';
import { jsonLines, scratch, writeFile } from '../support/workspace.js';

const { cli, workspace: root } = servedWorkspace();
const pairs = Array.from({ length: 12 }, (_, seat) => ({
  system: 'Find the wolves.',
  prompt: `Seat ${seat} lied, "twice".\nYour vote?`,
  chosen: `Vote ${seat}`,
  rejected: seat === 0 ? `=${'pass '.repeat(600)}` : 'Pass',
}));
const file = writeFile('pairs.jsonl', jsonLines(pairs));
let base;
let trained;

beforeAll(async () => {
  const rows = writeFile('rows.jsonl', jsonLines(pairs.map(({ prompt, chosen }) => ({ prompt, completion: chosen }))));
  base = await cli.json('train', 'sft', '--config', 'smoke', '--set', 'sft.max_steps=1', '--dataset', rows);
  const settings = ['--set', 'dpo={epochs: 4, learning_rate: 0.003, max_length: 400}'];
  trained = await cli.json('train', 'dpo', ...settings, '--dataset', file, '--base', base.model);
});

test('train dpo learns to rank held-out pairs, and names one whose rejected reply is too long', () => {
  const { report } = trained;
  expect(trained).toMatchObject({ objective: 'dpo', parent: base.model });
  expect([report.rows.given, report.held_out_rows.given]).toEqual([10, 2]);
  expect(report.too_long).toEqual([`${file}, line 1`]);
  expect(report.held_out_before.loss).toBeCloseTo(Math.LN2);
  expect(report.held_out['rewards/accuracies']).toBe(1);
});

test('a stored dataset of another kind is refused', async () =>
  expect(await cli.refusal('train', 'dpo', '--dataset', base.dataset, '--base', base.model)).toContain(
    'is a dataset for sft, not for dpo',
  ));

test('the model card names DPO', async () => {
  const { out } = await cli.json('export', 'model', trained.model, '--out', scratch());
  const card = readFileSync(join(out, 'README.md'), 'utf8');
  expect(card).toContain(`| DPO | \`${base.model}\` | \`${trained.dataset}\` | 10 | 4 |`);
  expect(parse(card.split('---')[1]).tags).toContain('dpo');
});

describe.each(['trl', 'llama-factory'])('pairs exported for %s', (trainer) => {
  test.each(['jsonl', 'parquet', 'arrow', 'csv'])('as %s read back the same', async (format) => {
    const [workspace, out] = [Workspace.open(root), scratch()];
    await exportDataset(workspace, workspace.manifest('datasets', trained.dataset), { format, trainer, out });
    const flat = trainer === 'trl' && format === 'csv';
    const sorted = (rows) =>
      rows
        .map(({ prompt, completion, rejected, group_id, split }) => {
          const asked = flat ? prompt.map(({ content }) => content).join('\n\n') : prompt;
          return JSON.stringify([asked, completion, rejected, group_id, split === 'train']);
        })
        .sort();
    const stored = await workspace.query(`FROM dataset_rows WHERE dataset_id = '${trained.dataset}'`);
    expect(stored).toHaveLength(pairs.length);
    expect(sorted(await readChatRows(out, 'dpo'))).toEqual(sorted(stored));

    const read = (name) => readFileSync(join(out, name), 'utf8');
    if (format === 'jsonl') {
      const reply = { role: 'assistant', content: expect.any(String) };
      expect(JSON.parse(read('train.jsonl').split('\n')[0]).rejected).toEqual(trainer === 'trl' ? [reply] : reply);
    }
    if (trainer === 'trl') return;
    expect(JSON.parse(read('dataset_info.json')).makto_dpo_train).toMatchObject({
      ranking: true,
      formatting: format === 'csv' ? 'alpaca' : 'sharegpt',
      columns: { chosen: 'chosen', rejected: 'rejected' },
    });
    expect(parse(read('llama_factory.yaml'))).toMatchObject({ stage: 'dpo', cutoff_len: 5120 });
  });
});
