import { existsSync } from 'node:fs';
import { extname, resolve } from 'node:path';
import { InputError, messageOf } from '../lib/errors.js';
import { counted } from '../lib/figures.js';
import { queryReadOnly, saveQuery } from '../store/read-only.js';
import { Workspace } from '../store/workspace.js';
import { type Options, print } from './options.js';
import { say } from './progress.js';
import { table } from './tables.js';

const CELL_LENGTH = 80;

export async function runSql(query: string, options: Options & { out?: string }): Promise<void> {
  const workspace = Workspace.open(options.workspace);
  if (!workspace.exists) say(`There is no workspace at ${workspace.root} yet, so every view is empty.`);
  if (options.out) return save(workspace, query, resolve(options.out), options);
  const rows = await queryReadOnly<Record<string, unknown>>(workspace.root, query).catch(asInputError);
  // A single column is not shortened, so that a long text such as a prompt can be read.
  const whole = Object.keys(rows[0] ?? {}).length === 1;
  const cell = (value: unknown): string => {
    const text = typeof value === 'string' ? value : value === null ? '' : JSON.stringify(value);
    return whole || text.length <= CELL_LENGTH ? text : `${text.slice(0, CELL_LENGTH).replaceAll('\n', ' ')}…`;
  };
  const cells = (row: object): string[] => Object.values(row).map(cell);
  print(options, rows, () => (rows[0] ? table(Object.keys(rows[0]), rows.map(cells)) : '(no rows)'));
}

async function save({ root }: Workspace, query: string, out: string, options: Options): Promise<void> {
  const format = extname(out).slice(1).toLowerCase();
  if (format !== 'csv' && format !== 'parquet')
    throw new InputError('--out takes a file that ends in .csv or .parquet');
  if (existsSync(out)) throw new InputError(`${out} is there already: move it, or name another file`);
  const rows = await saveQuery(root, query, out, format).catch(asInputError);
  print(options, { out, rows }, () => `Wrote ${counted(rows, 'row')} to ${out}.`);
}

function asInputError(error: unknown): never {
  throw new InputError(messageOf(error));
}
