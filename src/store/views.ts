import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { catalogueViews } from './catalogue-views.js';
import { escapeGlob, sqlString } from './duckdb.js';
import { filesOfParts, liveParts } from './parts.js';
import { COLLECTIONS, type Collection, columnsOf, readTable, type TableName } from './tables.js';

export type SomeParts = Partial<Record<Collection, string[]>>;

/** The views that show more, or less, than their files hold. */
const DERIVED_VIEWS: Partial<Record<TableName, (files: string, filesOf: (sibling: TableName) => string) => string>> = {
  turns: (files) =>
    `SELECT *, array_to_string([message.content FOR message IN messages], chr(10) || chr(10)) AS prompt FROM ${files}`,
  labels: (files, filesOf) =>
    `SELECT * FROM ${files} SEMI JOIN (
       SELECT game_id, rule_set, variant, max(rule_set_version) AS rule_set_version FROM ${filesOf('labelled_games')} GROUP BY ALL
     ) USING (game_id, rule_set, variant, rule_set_version)`,
  overrules: (files) =>
    `SELECT * FROM ${files} QUALIFY row_number() OVER (PARTITION BY game_id, turn ORDER BY overruled_at DESC) = 1 AND label IS NOT NULL`,
  // A speech that was left unverified may have been given its verdict since.
  verdicts: (files) =>
    `FROM ${files} WHERE contradiction IS NOT NULL UNION ALL
     (SELECT DISTINCT ON (game_id, turn, verifier) * FROM (FROM ${files} WHERE contradiction IS NULL)
      ANTI JOIN (FROM ${files} WHERE contradiction IS NOT NULL) USING (game_id, turn, verifier))`,
  evaluations: (files) => `SELECT * EXCLUDE (position) FROM ${files} ORDER BY evaluated_at, position`,
  generations: (files) => `SELECT * FROM ${files} ORDER BY decided_at`,
};

export const nullsOf = (table: TableName): string =>
  `SELECT ${columnsOf(table)
    .map(([column, type]) => `NULL::${type} AS "${column}"`)
    .join(', ')} LIMIT 0`;

/** `filesOf` gives SQL for the stored rows of a table. */
export const viewOf = (table: TableName, filesOf: (table: TableName) => string): string =>
  DERIVED_VIEWS[table]?.(filesOf(table), filesOf) ?? `SELECT * FROM ${filesOf(table)}`;

/** The statements that give one connection a view of each table in a workspace that a query may mean. */
export function viewStatements(root: string, sql: string, only: SomeParts): string[] {
  const listsTables = /\b(show|information_schema|duckdb_\w+)\b/i.test(sql);
  // A table's name inside a file path does not refer to its view.
  const wanted = (table: string): boolean =>
    listsTables || new RegExp(`(?<!\\w/|\\$)\\b${table}\\b(?!/\\w|\\.parquet|\\.jsonl)`, 'i').test(sql);
  const stored = Object.entries<TableName[]>(COLLECTIONS).flatMap(([collection, tables]) =>
    tables.filter(wanted).map((table) => {
      const folder = join(root, collection);
      const named = only[collection as Collection];
      // The chosen parts may have been merged and deleted since, and then all live parts are read.
      const parts = named?.every((part) => existsSync(join(folder, part))) ? named : liveParts(folder);
      const filesOf = (name: TableName): string =>
        parts.length > 0 ? readTable(name, filesOfParts(folder, parts, name)) : `(${nullsOf(name)})`;
      return [table, viewOf(table, filesOf)];
    }),
  );
  const catalogue = Object.entries(catalogueViews(sqlString(escapeGlob(root)))).filter(([view]) => wanted(view));
  return [...stored, ...catalogue].map(([view, query]) => `CREATE TEMP VIEW ${view} AS ${query}`);
}
