import { extname } from 'node:path';
import { tableFromIPC } from 'apache-arrow';
import { attempt, isPlainObject, mapValues, once, zipObject } from 'es-toolkit';
import { InputError, messageOf } from '../../lib/errors.js';
import { readTable } from '../../lib/spreadsheet.js';
import { JSON_STRING, linesIn, parseJson, readBytes, readTextFile } from '../../lib/text-file.js';
import { connect, escapeGlob, sqlString } from '../../store/duckdb.js';
import { CHOSEN, fieldName, isMeaningful, LABELS, REJECTED, refusal, truthOf } from './row-fields.js';
import { hasLayout } from './row-layouts.js';

const LIMIT_MEGABYTES = 400;

/** Read when wanted, so that one bad line does not hide the others. */
interface FileRow {
  where: string;
  read(): unknown;
}

/** The names of the fields that any row of a file has, even as null. Found when wanted, as it parses every row again. */
export type Columns = () => Set<string>;

export const columnsOf = (rows: FileRow[]): Columns =>
  once(() => new Set(rows.flatMap(({ read }) => Object.keys(attempt(read)[1] ?? {}).map(fieldName))));

const numbered = (path: string, rows: unknown[]): FileRow[] =>
  rows.map((row, index) => ({ where: `${path}, row ${index + 1}`, read: () => row }));

const KEY_OR_BRACE = new RegExp(`(${JSON_STRING})(\\s*:)?|[{}]`, 'g');

/** `JSON.parse` keeps only the last of two equal keys. */
function parseRows(text: string, where: string): unknown {
  const value = parseJson(text, where);
  const objects: Set<string>[] = [];
  for (const { 0: token, 1: key = '', 2: colon, index } of text.matchAll(KEY_OR_BRACE)) {
    if (token === '{') objects.push(new Set());
    else if (token === '}') objects.pop();
    else if (colon) {
      const name = key.slice(1, -1);
      if (objects.at(-1)?.has(name) && isMeaningful(fieldName(name))) {
        const line = text.includes('\n') ? `, line ${text.slice(0, index).split('\n').length}` : '';
        throw refusal(where + line, name, 'it is given twice; keep one');
      }
      objects.at(-1)?.add(name);
    }
  }
  return value;
}

const eachLine = (path: string, content: string): FileRow[] =>
  linesIn(content, path).map(({ text, where }) => ({ where, read: () => parseRows(text, where) }));

/** The two endings of JSON are often swapped, so the text decides. */
function jsonLines(path: string): FileRow[] {
  const text = readTextFile(path, LIMIT_MEGABYTES);
  return /^\s*(\[|\{\s*[\r\n])/.test(text) ? document(path, text) : eachLine(path, text);
}

function json(path: string): FileRow[] {
  const text = readTextFile(path, LIMIT_MEGABYTES);
  return /^\s*\{.*\}\s*[\r\n]\s*\{/.test(text) ? eachLine(path, text) : document(path, text);
}

/** An array of rows, one row, or the original release's object of columns. */
function document(path: string, text: string): FileRow[] {
  const value = parseRows(text, path);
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

const SIDES = [...CHOSEN, ...REJECTED];
const TEXT_OR_MESSAGES = ['prompt', 'completion', ...SIDES];
const MESSAGES = /^\s*\[\s*\{\s*["'](role|content|from|value)["']\s*:/;
const REPLY = /^\s*\{(?=\s*["'](role|content|from|value)["']\s*:).*["'](role|from)["']\s*:\s*["'](assistant|gpt)["']/s;
const OPENAI_INPUT = /^\s*\{\s*["']messages["']\s*:/;

/** Whether a cell holds messages as JSON. Only a pair's layouts have one message, or OpenAI's input, as a field. */
function holdsMessages(cell: string, name: string, names: string[]): boolean {
  if (name === 'input') return OPENAI_INPUT.test(cell) && names.some((each) => REJECTED.includes(each));
  return (TEXT_OR_MESSAGES.includes(name) && MESSAGES.test(cell)) || (SIDES.includes(name) && REPLY.test(cell));
}

function csv(path: string): FileRow[] {
  const header = { nameOf: fieldName, matches: hasLayout, matters: isMeaningful };
  const { names, lines } = readTable(path, readTextFile(path, LIMIT_MEGABYTES), header);
  return lines.map(({ where, cells }) => ({
    where,
    read: () =>
      mapValues(zipObject(names, cells), (cell, name) => {
        if (LABELS.includes(name)) return truthOf(cell) ?? cell;
        return holdsMessages(cell, name, names) ? parseJson(cell, `${where}: ${name}`) : cell;
      }),
  }));
}

/** A table's row as JSON would give it. An id may be too large for a number, and an image's bytes are of no use. */
const asJson = (row: unknown): unknown =>
  JSON.parse(
    JSON.stringify(row, (_key, value) => {
      if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
      return value instanceof Uint8Array ? { bytes: value.length } : value;
    }),
  );

const tableRows = (path: string, rows: unknown[]): FileRow[] =>
  numbered(path, rows).map(({ where, read }) => ({ where, read: () => asJson(read()) }));

async function parquet(path: string): Promise<FileRow[]> {
  const connection = await connect();
  try {
    const file = sqlString(escapeGlob(path));
    const sizes = await connection.runAndReadAll(`SELECT sum(total_uncompressed_size) FROM parquet_metadata(${file})`);
    if (Number(sizes.getRowsJS()[0]?.[0]) > LIMIT_MEGABYTES * 2 ** 20)
      throw new Error(`unpacked, it is over the limit of ${LIMIT_MEGABYTES} MB`);
    const rows = await connection.runAndReadAll(`FROM read_parquet(${file}, hive_partitioning = false)`);
    return tableRows(path, rows.getRowObjectsJS());
  } finally {
    connection.closeSync();
  }
}

const arrow = (path: string): FileRow[] =>
  numbered(path, tableFromIPC(readBytes(path, LIMIT_MEGABYTES)).toArray().map(asJson));

const READERS = { jsonl: jsonLines, ndjson: jsonLines, json, csv, tsv: csv, parquet, arrow };
export const ROW_FILE_TYPES = Object.keys(READERS);
/** Files that may well hold rows, but are not read. */
export const PACKED_FILE_TYPES = ['gz', 'zst', 'bz2', 'xz', 'zip', 'xlsx', 'xls', 'ods'];

/** The rows of a user's file, by its ending. Any other ending means JSON Lines. */
export async function readRowFile(path: string): Promise<FileRow[]> {
  const type = extname(path).slice(1).toLowerCase();
  if (PACKED_FILE_TYPES.includes(type))
    throw new InputError(`${path}: .${type} files are not read; unpack it, or save it as CSV or JSON Lines`);
  const read = new Map(Object.entries(READERS)).get(type) ?? jsonLines;
  try {
    return await read(path);
  } catch (error) {
    throw error instanceof InputError ? error : new InputError(`${path}: cannot be read: ${messageOf(error)}`);
  }
}
