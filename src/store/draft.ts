import { existsSync } from 'node:fs';
import { open, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { chunk } from 'es-toolkit';
import { escapeGlob, type Parameters, readParquet, sqlString } from './duckdb.js';
import { columnsOf, type Row, type TableName } from './tables.js';

// Half of a surrogate pair is not UTF-8, and DuckDB would refuse the whole file for it.
const wellFormed = (_key: string, value: unknown): unknown =>
  typeof value === 'string' ? value.toWellFormed() : value;

function lineOf(row: object): string {
  // JSON escapes a surrogate only when it is alone, so nearly every row can skip the slow way.
  const line = JSON.stringify(row);
  return `${line.includes('\\ud') ? JSON.stringify(row, wellFormed) : line}\n`;
}

interface Source {
  query(sql: string, parameters?: Parameters): Promise<unknown>;
}

/** A part while it is being written, out of every reader's sight. */
export class Draft {
  #sequels = 0;

  constructor(
    readonly folder: string,
    private readonly workspace: Source,
  ) {}

  async append<Table extends TableName>(table: Table, rows: readonly Row<Table>[]): Promise<void> {
    await using file = await open(join(this.folder, `${table}.jsonl`), 'a');
    for (const some of chunk(rows, 1000)) await file.appendFile(some.map(lineOf).join(''));
  }

  /** Makes a table of other parts' files, in place of appending to it. */
  merge(table: TableName, files: string[]): Promise<void> {
    return this.#write(`${table}.parquet`, `FROM ${readParquet(files)}`);
  }

  /** Adds the rows of a query to a dataset, without their passing through this process. */
  addDatasetRows(source: Source, sql: string, parameters: Parameters): Promise<void> {
    const columns = columnsOf('dataset_rows').map(([name, type]) => `"${name}"::${type} AS "${name}"`);
    return this.#write(
      `dataset_rows.${++this.#sequels}.parquet`,
      `SELECT ${columns.join(', ')} FROM (${sql})`,
      source,
      parameters,
    );
  }

  /** Turns what was appended to a table, even nothing, into Parquet. */
  async seal(table: TableName): Promise<void> {
    if (existsSync(join(this.folder, `${table}.parquet`))) return;
    await this.append(table, []);
    const rows = join(this.folder, `${table}.jsonl`);
    const columns = columnsOf(table).map(([name, type]) => `"${name}": ${sqlString(type)}`);
    await this.#write(
      `${table}.parquet`,
      `FROM read_json(${sqlString(escapeGlob(rows))}, format = 'newline_delimited', hive_partitioning = false, columns = {${columns.join(', ')}})`,
    );
    await rm(rows);
  }

  async #write(name: string, sql: string, source = this.workspace, parameters?: Parameters): Promise<void> {
    const path = join(this.folder, name);
    await source.query(
      `COPY (${sql}) TO ${sqlString(path)} (FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 2048)`,
      parameters,
    );
    await using file = await open(path, 'r+');
    await file.sync();
  }
}
