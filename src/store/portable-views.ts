import { catalogueViews } from './catalogue-views.js';
import { sqlString } from './duckdb.js';
import { MANIFEST, MERGED } from './parts.js';
import { COLLECTIONS, type TableName } from './tables.js';
import { nullsOf, viewOf } from './views.js';

export const VIEWS_FILE = 'views.sql';

const ROOT = "makto_escaped(getvariable('workspace'))";

const PREAMBLE = `-- The views of this makto workspace, for any DuckDB client. Set the variable "workspace" to this folder, and run this
-- file. Run it again to see what has been stored since. makto rewrites it, so do not edit it.
SELECT if(getvariable('workspace') IS NULL, error('First set the variable "workspace" to the folder of this file'), NULL);
CREATE OR REPLACE TEMP MACRO makto_escaped(path) AS regexp_replace(path, '[*?[]', '[\\0]', 'g');
CREATE OR REPLACE TEMP MACRO makto_part(file) AS parse_filename(parse_dirpath(file));`;

/** The folder is listed once, and only the merged parts in that listing count, so a merge under way changes nothing. */
const liveFiles = (collection: string): string => `SET VARIABLE makto_${collection} = (
  WITH found AS MATERIALIZED (FROM glob(${ROOT} || '/${collection}/*/*.parquet')),
  replaced AS (
    SELECT unnest(from_json(content::JSON -> 'replaces', '["VARCHAR"]')) AS part
    FROM read_text(${ROOT} || '/${collection}/${MERGED}*/${MANIFEST}')
    WHERE makto_part(filename) IN (SELECT makto_part(file) FROM found))
  SELECT coalesce(list(file ORDER BY file), []) FROM found WHERE makto_part(file) NOT IN (FROM replaced));`;

const tableFiles = (collection: string, table: TableName): string =>
  `SET VARIABLE makto_files_${table} = [makto_escaped(file) FOR file IN getvariable('makto_${collection}') IF starts_with(parse_filename(file), '${table}.')];`;

/** DuckDB refuses to read an empty list of files, and older files lack some columns. */
function rowsOf(table: TableName): string {
  const files = `getvariable('makto_files_${table}')`;
  const read = ` UNION ALL BY NAME FROM read_parquet(${files}, union_by_name = true, hive_partitioning = false)`;
  return `query(${sqlString(`(${nullsOf(table)})`)} || if(len(${files}) > 0, ${sqlString(read)}, ''))`;
}

/** The same views as makto's own, in SQL alone, so that Python reads a workspace with no Node. */
export function portableViews(): string {
  const view = (name: string, query: string): string => `CREATE OR REPLACE TEMP VIEW ${name} AS ${query};`;
  const stored = Object.entries<TableName[]>(COLLECTIONS)
    .filter(([, tables]) => tables.length > 0)
    .flatMap(([collection, tables]) => [
      liveFiles(collection),
      ...tables.map((table) => tableFiles(collection, table)),
      ...tables.map((table) => view(table, viewOf(table, rowsOf))),
    ]);
  const catalogue = Object.entries(catalogueViews(ROOT)).map(([name, query]) => view(name, query));
  return `${[PREAMBLE, ...stored, ...catalogue].join('\n\n')}\n`;
}
