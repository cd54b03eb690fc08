import type { Draft } from '../store/draft.js';
import type { Shard } from '../store/shards.js';
import type { Plan } from './kto-plan.js';
import type { DatasetContext } from './settings.js';

const PLAN = `[{"row_id": "VARCHAR", "split": "VARCHAR", "group_id": "VARCHAR", "game_id": "VARCHAR", "turn": "INTEGER", "role": "VARCHAR", "label": "BOOLEAN", "copies": "INTEGER"}]`;

const rowsOf = (plan: Plan, game_id: string) =>
  plan
    .rowsOf(game_id)
    .filter(({ copies }) => copies > 0)
    .map(({ traits: { role, label: own }, group_id, split, turn, label, copies }) => ({
      row_id: `${game_id}/${turn}/${own ? 'good' : 'bad'}`,
      split,
      group_id,
      game_id,
      turn,
      role,
      label,
      copies,
    }));

/** A row's prompt is the request that was sent for its turn, and its completion is the raw reply. */
export async function writeRows(
  { report, signal }: DatasetContext,
  draft: Draft,
  dataset_id: string,
  shards: Shard[],
  plan: Plan,
): Promise<void> {
  // One shard at a time: its prompts are large, and DuckDB spreads it over the cores.
  for (const [index, { games, store }] of shards.entries()) {
    signal.throwIfAborted();
    await draft.addDatasetRows(
      store,
      `SELECT plan.*, $dataset_id AS dataset_id, kind, day, messages AS prompt, response AS completion, NULL AS rejected
       FROM turns JOIN (SELECT unnest(from_json($rows, '${PLAN}'), recursive := true)) plan USING (game_id, turn)`,
      { dataset_id, rows: JSON.stringify(games.flatMap((id) => rowsOf(plan, id))) },
    );
    report.progress('shards', index + 1, shards.length);
  }
}
