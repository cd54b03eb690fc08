import { type ChatRow, readChatRows } from '../formats/chat-rows.js';
import type { DatasetRow, Objective } from './dataset.js';
import { heldOutGroups } from './split.js';

/** A row from a user's file. Its id follows from its content and its place. */
export const foreignRow = (row: ChatRow, place: string, split: DatasetRow['split']): DatasetRow => ({
  prompt: row.prompt,
  completion: row.completion,
  label: row.label,
  group_id: row.group_id,
  row_id: `${row.digest}/${place}`,
  split,
  kind: 'mixed_in',
  game_id: null,
  turn: null,
  role: null,
  day: null,
  copies: 1,
});

/** The rows of users' own files, each file split on its own. A `heldOut` that counts games holds none of them out. */
export async function mixedRows(
  paths: string[],
  objective: Objective,
  heldOut: number,
  seed: number,
): Promise<DatasetRow[]> {
  const files = await Promise.all(paths.map((path) => readChatRows(path, objective)));
  return files.flatMap((rows, file) => {
    const kept = heldOutGroups(
      rows.map(({ group_id }) => group_id),
      heldOut < 1 ? heldOut : 0,
      seed,
    );
    return rows.map((row, index) =>
      foreignRow(row, `${file + 1}/${index + 1}`, kept.has(row.group_id) ? 'held_out' : 'train'),
    );
  });
}
