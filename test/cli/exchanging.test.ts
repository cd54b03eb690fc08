import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { readChatRows } from '../../src/datasets/user-rows/chat-rows.js';
import { packagePath } from '../../src/lib/package.js';
import { nativePython } from '../../src/runtime/python.js';
import { sitAt } from '../support/cli.js';
import { mockEndpoint } from '../support/endpoint.js';
import { describeWithReferenceData, referenceData } from '../support/reference-data.js';
import { servedWorkspace } from '../support/worker.js';
import { jsonLines, scratch, writeFile } from '../support/workspace.js';

const endpoint = await mockEndpoint();
afterAll(() => endpoint[Symbol.dispose]());
const { cli } = servedWorkspace({
  AZURE_OPENAI_API_BASE: `http://127.0.0.1:${endpoint.port}`,
  AZURE_OPENAI_API_VERSION: '2024-10-21',
  AZURE_OPENAI_API_KEY: 'key',
});
const FORMATS = ['jsonl', 'parquet', 'arrow', 'csv'];
const exported = async (dataset, ...options) =>
  (await cli.json('export', 'dataset', dataset, '--out', join(scratch(), "it's [new]"), ...options)).out;
const terse = ['--config', 'smoke', '--set', 'sft.max_steps=1', '--set', 'kto.max_steps=1'];
const formula = { prompt: 'Add "these",\nplease', completion: "=SUM(A1)\n'=too", label: true };
let sft;
let kto;
let model;

beforeAll(async () => {
  const { batch } = await cli.json('battle', 'smoke', '--set', 'battle.seating={self_play: flawed}');
  sft = await cli.json('dataset', 'sft', ...terse, '--batch', batch);
  kto = await cli.json(
    'dataset',
    'kto',
    ...terse,
    '--batch',
    batch,
    '--set',
    `kto_dataset.mix=[${writeFile('own.jsonl', jsonLines([formula]))}]`,
  );
  ({ model } = await cli.json(
    'train',
    'sft',
    ...terse,
    '--dataset',
    await exported(sft.dataset, '--format', 'parquet'),
  ));
});

describe.each(['trl', 'llama-factory'])('a dataset exported for %s', (trainer) => {
  test.each(FORMATS)('as %s reads back as its rows, copies written out', async (format) => {
    const out = await exported(kto.dataset, '--format', format, '--for', trainer);
    const flat = trainer === 'trl' && format === 'csv';
    const sorted = (rows) =>
      rows
        .map(({ prompt, completion, label, group_id }) =>
          JSON.stringify([
            flat ? prompt.map(({ content }) => content).join('\n\n') : prompt,
            completion,
            label,
            group_id,
          ]),
        )
        .sort();
    const stored = await cli.sql(`SELECT * FROM dataset_rows, range(copies) WHERE dataset_id = '${kto.dataset}'`);
    for (const [name, split] of Object.entries({ train: 'train', test: 'held_out' })) {
      expect(sorted(await readChatRows(join(out, `${name}.${format}`), 'kto'))).toEqual(
        sorted(stored.filter((row) => row.split === split)),
      );
    }
    if (format === 'csv') expect(readFileSync(join(out, 'train.csv'), 'utf8')).toContain(`"'=SUM(A1)`);
    if (trainer === 'trl')
      return expect(readdirSync(out).sort()).toEqual(['README.md', `test.${format}`, `train.${format}`]);
    expect(JSON.parse(readFileSync(join(out, 'dataset_info.json'), 'utf8')).makto_kto_train).toMatchObject({
      file_name: `train.${format}`,
      formatting: format === 'csv' ? 'alpaca' : 'sharegpt',
      columns: { kto_tag: 'label' },
    });
  });
});

test('train takes a folder or a file from elsewhere', async () => {
  const { origins } = await cli.json('lineage', model);
  expect(origins[0].sources).toMatchObject([{ rows: sft.train_rows }]);
  const file = join(await exported(kto.dataset, '--format', 'csv', '--for', 'llama-factory'), 'train.csv');
  const trained = await cli.json('train', 'kto', ...terse, '--dataset', file, '--base', model);
  expect(trained).toMatchObject({ parent: model, report: { steps: 1 } });
  expect(await cli.sql(`SELECT count(*) AS n FROM dataset_rows WHERE dataset_id = '${trained.dataset}'`)).toEqual([
    { n: kto.train_rows },
  ]);
  expect(
    await cli.sql(
      `SELECT group_id FROM dataset_rows WHERE dataset_id = '${trained.dataset}' GROUP BY ALL HAVING min(split) <> max(split)`,
    ),
  ).toEqual([]);

  const train = (path) => cli.refusal('train', 'kto', '--dataset', path, '--base', model);
  expect(await train(writeFile('good.jsonl', jsonLines([formula])))).toContain(
    'KTO needs both classes, but there are 1 good and 0 bad',
  );
  expect(await train(scratch())).toContain('holds no train.jsonl');
  expect(await train('missing.csv')).toContain('missing.csv: there is no such file');
});

test('CSV is refused for prompts of several turns, and leaves nothing behind', async () => {
  const messages = ['user', 'assistant', 'user', 'assistant'].map((role) => ({ role, content: 'x' }));
  const { dataset } = await cli.json(
    'dataset',
    'sft',
    '--where',
    'false',
    '--set',
    `sft_dataset.mix=[${writeFile('talk.jsonl', jsonLines([{ messages }]))}]`,
  );
  const out = scratch();
  expect(await cli.refusal('export', 'dataset', dataset, '--format', 'csv', '--out', out)).toContain('CSV cannot hold');
  expect(readdirSync(out)).toEqual([]);
});

describeWithReferenceData('a user of the original release', () => {
  test('imports its logs, gets their true win counts, and trains on an exported set in TRL', async () => {
    const { batch } = await cli.json(
      'import',
      referenceData('original/trial_logs'),
      referenceData('original/random_competition_logs'),
    );
    const truth = {};
    for (const { origin } of await cli.sql("SELECT origin FROM games WHERE source = 'original'")) {
      const read = (name) => JSON.parse(readFileSync(join(origin, name), 'utf8'));
      const wolvesWon = read('game_log.json').at(-1).content.outcome === 1;
      const sides = origin.includes('trial_logs')
        ? { sft_agent: true, makto_agent: false }
        : Object.fromEntries(
            read('roles_model_assignment.json').map(({ model, role }) => [model, role === 'Werewolf']),
          );
      for (const [agent, wolf] of Object.entries(sides)) {
        truth[agent] = [(truth[agent]?.[0] ?? 0) + 1, (truth[agent]?.[1] ?? 0) + Number(wolf === wolvesWon)];
      }
    }
    const stats = await cli.json('stats', '--batch', batch);
    expect([
      stats.games,
      Object.fromEntries(stats.by_agent.map(({ agent, games, wins }) => [agent, [games, wins]])),
    ]).toEqual([6, truth]);

    const { dataset, train_rows } = await cli.json(
      'dataset',
      'kto',
      '--batch',
      batch,
      '--agent',
      'sft_agent',
      '--where',
      "origin LIKE '%trial%'",
    );
    const files = [];
    for (const format of FORMATS)
      files.push(
        join(
          (await cli.json('export', 'dataset', dataset, '--format', format, '--out', scratch())).out,
          `train.${format}`,
        ),
      );
    const { out } = await cli.json('export', 'model', model, '--out', scratch());
    const { stdout } = await execa(
      await nativePython({ note() {} }),
      [packagePath('native/tests/trl_step.py'), out, ...files],
      { env: { HF_HUB_OFFLINE: '1' } },
    );
    const trl = JSON.parse(stdout.split('\n').at(-1));
    expect(trl).toMatchObject({ rows: train_rows, step: { step: 1, loss: expect.closeTo(0.5, 3) } });
    expect(trl.step.grad_norm).toBeGreaterThan(0);
    expect(trl.files).toEqual(
      FORMATS.map((format) => ({ labels: trl.files[0].labels, same_as_first: format !== 'csv' })),
    );
  });

  test.each(['gpt4_vs_makto', 'gpt4_vs_sft', 'sft_vs_makto', 'random_models', 'human_vs_sft', 'human_vs_makto'])(
    'plays %s.yaml once it is filled in',
    async (name) => {
      endpoint.requests.length = 0;
      const template = referenceData('original/configs', `${name}.yaml`);
      const values = { port: endpoint.port, ip: '127.0.0.1', temperature: 0.5 };
      const filled = writeFile(
        'filled.yaml',
        readFileSync(template, 'utf8').replace(/\{(\w+)\}/g, (_, key) => values[key] ?? key),
      );
      const { exitCode, stdout, stderr } = await sitAt(
        cli.start('battle', filled, '--games', 1, '--seed', 2, '--json'),
        (choices) => choices?.[0] ?? '过',
      );
      expect(exitCode, stderr).toBe(0);
      expect(JSON.parse(stdout)).toMatchObject({ games: 1, fallbacks: 0 });
      expect(endpoint.requests.some(({ url }) => url.startsWith('/openai/deployments/'))).toBe(/gpt|random/.test(name));
    },
  );
});
