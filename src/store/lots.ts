import { existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { escapeGlob, sqlString } from './duckdb.js';
import type { Workspace } from './workspace.js';

/**
 * Reads the rows of one lot of games after another. Ids are hashes, so every lot is spread over every part, and a query
 * for each would scan them all. One scan sorts the rows into a temporary file for each lot instead.
 */
export class LotReader implements AsyncDisposable {
  /** For each query, the folder that its rows were sorted into. */
  private readonly folders = new Map<string, string>();

  constructor(
    private readonly workspace: Workspace,
    private readonly lots: string[][],
  ) {}

  async read<Result>(select: string, lot: number, order: string): Promise<Result[]> {
    if (this.lots.length === 1) {
      const ids = this.lots[lot] as string[];
      return this.workspace.query(`${select} WHERE game_id IN (SELECT unnest($ids)) ORDER BY ${order}`, { ids });
    }
    const folder = join(this.folders.get(select) ?? (await this.sort(select)), `lot=${lot}`);
    if (!existsSync(folder)) return [];
    const files = sqlString(join(escapeGlob(folder), '*.parquet'));
    return this.workspace.query(`FROM read_parquet(${files}, hive_partitioning = false) ORDER BY ${order}`);
  }

  private async sort(select: string): Promise<string> {
    // Not in the workspace, which a reader may have no right to write to.
    const folder = await mkdtemp(join(tmpdir(), 'makto-lots-'));
    this.folders.set(select, folder);
    await this.workspace.query(
      `COPY (FROM (${select}) JOIN (SELECT DISTINCT unnest($ids) AS game_id, unnest($lots) AS lot) USING (game_id))
       TO ${sqlString(folder)} (FORMAT parquet, PARTITION_BY lot, ROW_GROUP_SIZE 4096)`,
      { ids: this.lots.flat(), lots: this.lots.flatMap((ids, lot) => ids.map(() => String(lot))) },
    );
    return folder;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    for (const folder of this.folders.values()) await rm(folder, { recursive: true, force: true });
  }
}
