import { createWriteStream } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { Bool, type DataType, Field, Int32, List, Struct, Utf8 } from 'apache-arrow';
import { stringify } from 'csv-stringify';
import { mapValues } from 'es-toolkit';
import type { Dataset } from '../datasets/dataset.js';
import { MESSAGES, writeArrowFile } from '../lib/arrow-file.js';
import { InputError } from '../lib/errors.js';
import { guardCell } from '../lib/spreadsheet.js';
import { sqlString } from '../store/duckdb.js';
import type { Pseudonyms } from '../store/people.js';
import type { Workspace } from '../store/workspace.js';
import { datasetCard } from './dataset-card.js';
import { describeToLlamaFactory, requireAlternation } from './llama-factory.js';

export type FileType = 'jsonl' | 'parquet' | 'arrow' | 'csv';
export type Trainer = 'trl' | 'llama-factory';

const replyIn = (column: string): string => `{role: 'assistant', content: ${column}}`;
const REPLY = `[${replyIn('completion')}]`;
const textOf = (condition: string): string =>
  `array_to_string([message.content FOR message IN prompt IF ${condition}], chr(10) || chr(10))`;

const ALPACA_PROMPT = { system: textOf("message.role = 'system'"), instruction: textOf("message.role = 'user'") };

type Layouts = Record<Trainer, Record<'lists' | 'text', Record<string, string>>>;

/** SQL for each column. A CSV cell cannot hold a list of messages, so there each trainer gets its layout for plain text. */
const COLUMNS: Layouts = {
  trl: {
    lists: { prompt: 'prompt', completion: REPLY },
    text: { prompt: textOf('true'), completion: 'completion' },
  },
  'llama-factory': {
    lists: { messages: `prompt || ${REPLY}` },
    text: { ...ALPACA_PROMPT, output: 'completion' },
  },
};

const PAIR_COLUMNS: Layouts = {
  trl: {
    lists: { prompt: 'prompt', chosen: REPLY, rejected: `[${replyIn('rejected')}]` },
    text: { prompt: textOf('true'), chosen: 'completion', rejected: 'rejected' },
  },
  'llama-factory': {
    lists: { messages: 'prompt', chosen: replyIn('completion'), rejected: replyIn('rejected') },
    text: { ...ALPACA_PROMPT, chosen: 'completion', rejected: 'rejected' },
  },
};

/** A reader of `messages` would train on a prompt's own replies too, unless their weight is 0. */
const WEIGHTED = {
  sql: `[{role: m.role, content: m.content, weight: 0} FOR m IN prompt] || [{role: 'assistant', content: completion, weight: 1}]`,
  type: new List(new Field('item', new Struct([...MESSAGES.valueType.children, new Field('weight', new Int32())]))),
};

/** Writes `train` and `test` files and a card, with copies written out and the rows in a fixed, shuffled order. */
export async function exportDataset(
  workspace: Workspace,
  stored: Dataset,
  {
    format,
    trainer,
    out,
    pseudonyms = new Map(),
  }: { format: FileType; trainer: Trainer; out: string; pseudonyms?: Pseudonyms },
): Promise<Record<string, number>> {
  const { dataset, objective, train_rows, held_out_rows } = stored;
  const rows = `dataset_rows WHERE dataset_id = ${sqlString(dataset)}`;
  if (format === 'csv') {
    const [dialogue] = await workspace.query(
      `SELECT row_id FROM ${rows} AND len([1 FOR m IN prompt IF m.role <> 'system']) > 1 LIMIT 1`,
    );
    if (dialogue)
      throw new InputError(`${dataset} has prompts of several turns, which CSV cannot hold: choose another --format`);
  }
  if (trainer === 'llama-factory') await requireAlternation(workspace, rows);
  const weighted =
    trainer === 'llama-factory' &&
    objective === 'sft' &&
    (await workspace.query(`SELECT 1 FROM ${rows} AND 'assistant' IN [m.role FOR m IN prompt] LIMIT 1`)).length > 0;
  const layouts = objective === 'dpo' ? PAIR_COLUMNS : COLUMNS;
  const texts = weighted ? { messages: WEIGHTED.sql } : layouts[trainer][format === 'csv' ? 'text' : 'lists'];
  const types: Record<string, DataType> = {
    label: new Bool(),
    game_id: new Utf8(),
    ...(weighted && { messages: WEIGHTED.type }),
    ...(trainer === 'llama-factory' && { chosen: MESSAGES.valueType, rejected: MESSAGES.valueType }),
  };
  const columns = { ...texts, ...(objective === 'kto' && { label: 'label' }), game_id: 'group_id' };
  const arrowTypes = mapValues(columns, (_, name) => types[name] ?? MESSAGES);
  const selected = Object.entries(columns).map(([name, sql]) => `${sql} AS "${name}"`);
  const sides = [
    { name: 'train', split: 'train', count: train_rows },
    { name: 'test', split: 'held_out', count: held_out_rows },
  ].filter(({ count }) => count > 0);

  for (const { name, split } of sides) {
    // TRL's KTO pairs each row with its neighbour and does not shuffle, so copies must not stand together.
    const sql = `SELECT ${selected.join(', ')} FROM (SELECT *, unnest(range(copies)) AS copy FROM ${rows} AND split = '${split}')
                 ORDER BY md5(row_id || '/' || copy)`;
    await WRITERS[format](workspace, sql, join(out, `${name}.${format}`), arrowTypes);
  }
  if (trainer === 'llama-factory')
    await describeToLlamaFactory(workspace, rows, { objective, format, out, sides: sides.map(({ name }) => name) });
  const files = Object.fromEntries(sides.map(({ name, count }) => [`${name}.${format}`, count]));
  await writeFile(join(out, 'README.md'), await datasetCard(workspace, stored, files, pseudonyms));
  return files;
}

async function* eachRow(workspace: Workspace, sql: string): AsyncGenerator<object> {
  for await (const rows of workspace.stream<object>(sql)) yield* rows;
}

type Writer = (workspace: Workspace, sql: string, path: string, types: Record<string, DataType>) => Promise<unknown>;

const WRITERS: Record<FileType, Writer> = {
  jsonl: (workspace, sql, path) => workspace.query(`COPY (${sql}) TO ${sqlString(path)} (FORMAT json)`),
  parquet: (workspace, sql, path) =>
    workspace.query(`COPY (${sql}) TO ${sqlString(path)} (FORMAT parquet, COMPRESSION zstd)`),
  arrow: (workspace, sql, path, arrowTypes) => writeArrowFile(path, arrowTypes, workspace.stream(sql)),
  csv: (workspace, sql, path) =>
    pipeline(
      eachRow(workspace, sql),
      stringify({ header: true, quoted_string: true, cast: { boolean: String, string: guardCell } }),
      createWriteStream(path),
    ),
};
