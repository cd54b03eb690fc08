import { extname } from 'node:path';
import { tableFromIPC } from 'apache-arrow';
import { isPlainObject, mapValues, zipObject } from 'es-toolkit';
import { InputError, messageOf } from '../errors.js';
import { connect, escapeGlob, plain, sqlString } from '../store/duckdb.js';
import { csvLines } from './spreadsheet.js';
import { filledLines, parseJson, readBytes, readTextFile } from './text-file.js';

const LIMIT_MEGABYTES = 400;

/** Read when wanted, so that one bad line does not hide the others. */
interface FileRow {
  where: string;
  read(): unknown;
}

const numbered = (path: string, rows: unknown[]): FileRow[] =>
  rows.map((row, index) => ({ where: `${path}, row ${index + 1}`, read: () => row }));

const jsonLines = (path: string): FileRow[] =>
  filledLines(path, LIMIT_MEGABYTES).map(({ text, where }) => ({ where, read: () => parseJson(text, where) }));

/** An array of rows, or the original release's object of columns. Hugging Face also gives JSON Lines this ending. */
function json(path: string): FileRow[] {
  const text = readTextFile(path, LIMIT_MEGABYTES);
  if (/^\s*\{.*\}\s*[\r\n]\s*\{/.test(text)) return jsonLines(path);
  const value = parseJson(text, path);
  if (Array.isArray(value)) return numbered(path, value);
  if (!isPlainObject(value) || !Array.isArray(value.label)) return numbered(path, [value]);
  const { length } = value.label;
  const uneven = Object.keys(value).find((key) => value[key]?.length !== length);
  if (uneven) throw new InputError(`${path}: ${uneven} and label must be lists of the same length`);
  return numbered(
    path,
    value.label.map((_, index) => mapValues(value, (column) => column[index])),
  );
}

const TRUTH = new Map(Object.entries({ true: true, 1: true, false: false, 0: false }));

function csv(path: string): FileRow[] {
  const [header, ...lines] = csvLines(path, readTextFile(path, LIMIT_MEGABYTES));
  const names = header?.cells.map((name) => name.trim().toLowerCase()) ?? [];
  return lines.map(({ where, cells }) => ({
    where,
    read: () =>
      mapValues(zipObject(names, cells), (cell, name) =>
        ['label', 'kto_tag'].includes(name) ? (TRUTH.get(cell.trim().toLowerCase()) ?? cell) : cell,
      ),
  }));
}

async function parquet(path: string): Promise<FileRow[]> {
  const connection = await connect();
  try {
    const file = sqlString(escapeGlob(path));
    const sizes = await connection.runAndReadAll(`SELECT sum(total_uncompressed_size) FROM parquet_metadata(${file})`);
    if (Number(sizes.getRowsJS()[0]?.[0]) > LIMIT_MEGABYTES * 2 ** 20)
      throw new Error(`unpacked, it is over the limit of ${LIMIT_MEGABYTES} MB`);
    const rows = await connection.runAndReadAll(`FROM read_parquet(${file}, hive_partitioning = false)`);
    return rows.getRowObjectsJS().map((row, index) => ({ where: `${path}, row ${index + 1}`, read: () => plain(row) }));
  } finally {
    connection.closeSync();
  }
}

function arrow(path: string): FileRow[] {
  const plainly = (_key: string, value: unknown): unknown => (typeof value === 'bigint' ? Number(value) : value);
  const rows = tableFromIPC(readBytes(path, LIMIT_MEGABYTES)).toArray();
  return numbered(
    path,
    rows.map((row) => JSON.parse(JSON.stringify(row, plainly))),
  );
}

const READERS = { jsonl: jsonLines, json, csv, parquet, arrow };
export const ROW_FILE_TYPES = Object.keys(READERS);

/** The rows of a user's file, by its ending. Any other ending means JSON Lines. */
export async function readRowFile(path: string): Promise<FileRow[]> {
  const read = new Map(Object.entries(READERS)).get(extname(path).slice(1).toLowerCase()) ?? jsonLines;
  try {
    return await read(path);
  } catch (error) {
    throw error instanceof InputError ? error : new InputError(`${path}: cannot be read: ${messageOf(error)}`);
  }
}
