import { groupBy } from 'es-toolkit';
import type { StageContext } from '../runs/context.js';
import type { Draft } from '../store/draft.js';
import { type Lot, readingAhead } from '../store/lots.js';
import type { Planned } from './kto-plan.js';

const PLAN = `[{"row_id": "VARCHAR", "split": "VARCHAR", "group_id": "VARCHAR", "game_id": "VARCHAR", "turn": "INTEGER", "role": "VARCHAR", "label": "BOOLEAN", "copies": "INTEGER"}]`;

const rowsOf = ({ game_id, group_id, split, turns, sorts, copies, labels }: Planned) =>
  sorts.map(({ role, label }, index) => ({
    row_id: `${game_id}/${turns[index]}/${label ? 'good' : 'bad'}`,
    split,
    group_id,
    game_id,
    turn: turns[index],
    role,
    label: labels?.[index] ?? label,
    copies: copies[index] as number,
  }));

/** A row's prompt is the request that was sent for its turn, and its completion is the raw reply. */
export async function writeRows(
  { report, signal }: StageContext,
  draft: Draft,
  dataset_id: string,
  lots: Lot[],
  planned: Planned[],
): Promise<void> {
  const byGame = groupBy(planned, ({ game_id }) => game_id);
  const write = ({ games, store }: Lot): Promise<void> => {
    const rows = games.flatMap((id) => byGame[id]?.flatMap(rowsOf) ?? []).filter(({ copies }) => copies > 0);
    return draft.addDatasetRows(
      store,
      `SELECT plan.*, $dataset_id AS dataset_id, kind, day, messages AS prompt, response AS completion
       FROM turns JOIN (SELECT unnest(from_json($rows, '${PLAN}'), recursive := true)) plan USING (game_id, turn)`,
      { dataset_id, rows: JSON.stringify(rows) },
    );
  };
  let done = 0;
  for await (const _ of readingAhead(lots, write)) {
    signal.throwIfAborted();
    report.progress('lots', ++done, lots.length);
  }
}
