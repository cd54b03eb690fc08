import type { DuckDBConnection } from '@duckdb/node-api';
import { InputError } from '../lib/errors.js';
import { FORMULA } from '../lib/spreadsheet.js';
import { openDatabase, type Parameters, plain, sqlString, startQuery } from './duckdb.js';
import { viewStatements } from './views.js';

const QUERY = /^(explain (analy[sz]e )?)?(select|from|with|values|table|pivot|unpivot|show|describe|summarize|\()/;
/** A query may hold a COPY, and these functions run statements of their own. */
const WRITER = /\( copy (?![,)])|\b(query|json_execute_serialized_sql|\w*external_resource\w*) \(/;

/** Uses DuckDB's own tokenizer, so that strings and comments are never confused with SQL. */
async function refuseWrites(connection: DuckDBConnection, sql: string): Promise<void> {
  const tokens = (await connection.runAndReadAll('FROM sql_tokenize($sql)', { sql })).getRowsJS() as string[][];
  const words = tokens
    .filter(([, type]) => type !== 'COMMENT')
    .map(([, type, word = '']) => (type === 'STRING_LITERAL' ? "''" : word.toLowerCase().replaceAll('"', '')))
    .join(' ');
  const { count } = await connection.extractStatements(sql);
  if (count > 1 || !QUERY.test(words) || WRITER.test(words))
    throw new InputError('Give one query, which only reads. To save its result, give makto sql --out FILE.');
}

/** Works on a user's SQL over a workspace's views, in a database of its own whose settings it cannot change. */
async function checked<Result>(
  root: string,
  sql: string,
  work: (connection: DuckDBConnection) => Promise<Result>,
): Promise<Result> {
  const database = await openDatabase();
  const connection = await database.connect();
  try {
    await refuseWrites(connection, sql);
    for (const view of viewStatements(root, sql, {})) await connection.run(view);
    await connection.run('SET lock_configuration = true');
    return await work(connection);
  } finally {
    connection.closeSync();
    database.closeSync();
  }
}

export const queryReadOnly = <Result>(root: string, sql: string, parameters: Parameters = {}): Promise<Result[]> =>
  checked(
    root,
    sql,
    async (connection) => plain(await (await startQuery(connection, sql, parameters)).getRowObjectsJS()) as Result[],
  );

/** Writes the result of a user's query to a file, and returns how many rows it has. */
export const saveQuery = (root: string, sql: string, file: string, format: 'csv' | 'parquet'): Promise<number> =>
  checked(root, sql, async (connection) => {
    await connection.run('CREATE TEMP TABLE saved AS FROM query($sql)', { sql });
    const columns = (await connection.runAndReadAll('DESCRIBE saved')).getRowsJS() as [name: string, type: string][];
    const selected = format === 'csv' ? columns.map(asCell).join(', ') : '*';
    const copied = await connection.run(
      `COPY (SELECT ${selected} FROM saved) TO ${sqlString(file)} (FORMAT ${format})`,
    );
    return copied.rowsChanged;
  });

/** Lists and structs become JSON, and a player's text cannot become a spreadsheet's formula. */
function asCell([name, type]: [name: string, type: string]): string {
  const column = `"${name.replaceAll('"', '""')}"`;
  if (/^(STRUCT|MAP)|]$/.test(type)) return `to_json(${column}) AS ${column}`;
  const isFormula = `regexp_matches(${column}, ${sqlString(FORMULA.source)})`;
  return ['VARCHAR', 'JSON'].includes(type)
    ? `if(${isFormula}, '''' || ${column}, ${column}::VARCHAR) AS ${column}`
    : column;
}
