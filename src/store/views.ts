import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { escapeGlob, sqlString } from './duckdb.js';
import { COLLECTIONS, columnsOf, type TableName } from './tables.js';

/** The views that show more, or less, than their files hold. */
const REFINED: Partial<Record<TableName, (files: string, filesOf: (sibling: TableName) => string) => string>> = {
  turns: (files) =>
    `SELECT *, array_to_string([message.content FOR message IN messages], chr(10) || chr(10)) AS prompt FROM ${files}`,
  labels: (files, filesOf) =>
    `SELECT * FROM ${files} SEMI JOIN (
       SELECT game_id, rule_set, variant, max(rule_set_version) AS rule_set_version FROM ${filesOf('labelled_games')} GROUP BY ALL
     ) USING (game_id, rule_set, variant, rule_set_version)`,
  overrules: (files) =>
    `SELECT * FROM ${files} QUALIFY row_number() OVER (PARTITION BY game_id, turn ORDER BY overruled_at DESC) = 1 AND label IS NOT NULL`,
  evaluations: (files) => `SELECT * EXCLUDE (position) FROM ${files} ORDER BY evaluated_at, position`,
  generations: (files) => `SELECT * FROM ${files} ORDER BY decided_at`,
};

/** The statements that give one connection a view of each wanted table in a workspace. */
export function viewStatements(root: string, wanted: (table: TableName) => boolean): string[] {
  return Object.entries<TableName[]>(COLLECTIONS).flatMap(([collection, tables]) =>
    tables.filter(wanted).map((table) => {
      const folder = join(root, collection);
      const filled =
        existsSync(folder) && readdirSync(folder).some((part) => existsSync(join(folder, part, `${table}.parquet`)));
      const filesOf = (name: TableName): string => {
        const nulls = columnsOf(name).map(([column, type]) => `NULL::${type} AS "${column}"`);
        return filled
          ? `read_parquet(${sqlString(join(escapeGlob(folder), '*', `${name}.parquet`))}, hive_partitioning = false)`
          : `(SELECT ${nulls.join(', ')} LIMIT 0)`;
      };
      return `CREATE TEMP VIEW ${table} AS ${REFINED[table]?.(filesOf(table), filesOf) ?? `SELECT * FROM ${filesOf(table)}`}`;
    }),
  );
}
