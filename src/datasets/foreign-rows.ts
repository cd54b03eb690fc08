import { groupBy } from 'es-toolkit';
import { InputError } from '../lib/errors.js';
import type { Dataset, DatasetKind, DatasetRow } from './dataset.js';
import { heldOutGroups } from './split.js';
import { type ChatRow, readChatRows } from './user-rows/chat-rows.js';

/** A row from a user's file. Its id follows from its content and its place. */
const foreignRow = (row: ChatRow, place: string, split: DatasetRow['split']): DatasetRow => ({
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
  rejected: row.rejected ?? null,
});

/**
 * The rows of users' own files and folders, each split on its own unless it comes with held-out rows. A `heldOut` that
 * counts games holds none of them out.
 */
export async function mixedRows(
  paths: string[],
  objective: DatasetKind,
  heldOut: number,
  seed: number,
): Promise<DatasetRow[]> {
  const files = await Promise.all(paths.map((path) => readChatRows(path, objective)));
  return files.flatMap((rows, file) => {
    const isSplit = rows.some(isHeldOut);
    const groups = rows.map(({ group_id }) => group_id);
    const kept = heldOutGroups(groups, heldOut < 1 && !isSplit ? heldOut : 0, seed);
    return rows.map((row, index) =>
      foreignRow(row, `${file + 1}/${index + 1}`, isHeldOut(row) || kept.has(row.group_id) ? 'held_out' : 'train'),
    );
  });
}

const isHeldOut = ({ split = 'train' }: ChatRow): boolean => split !== 'train';

/** The rows of a dataset's folder, in the splits that it gives them. */
export async function folderRows(folder: string, objective: DatasetKind): Promise<DatasetRow[]> {
  const splits = groupBy(await readChatRows(folder, objective), ({ split = 'train' }) => split);
  return Object.entries(splits).flatMap(([split, rows]) =>
    rows.map((row, index) => foreignRow(row, `${split}/${index + 1}`, isHeldOut(row) ? 'held_out' : 'train')),
  );
}

/**
 * Gives the file and line of a stored row from its id. The files are read again, because a dataset's id follows from
 * its rows alone, wherever they stood. `named` is a path that the user has just given for the same rows.
 */
export async function sourcesOf({ objective, inputs }: Dataset, named?: string): Promise<(rowId: string) => string> {
  const { mix = [], path, file } = inputs as { mix?: string[]; path?: string; file?: string };
  const alone = named ?? path ?? file;
  const paths = alone ? [alone] : mix;
  const lines = new Map<string, string>();
  for (const each of paths) {
    try {
      for (const { digest, where } of await readChatRows(each, objective))
        if (!lines.has(digest)) lines.set(digest, where);
    } catch (error) {
      // Stored rows can still be trained on if their file has changed or is gone.
      if (!(error instanceof InputError)) throw error;
    }
  }
  return (rowId) => {
    const [digest = '', place, number] = rowId.split('/');
    const origin = alone ? [alone, ...(place === '1' ? [] : [place])].join(', ') : paths[Number(place) - 1];
    return lines.get(digest) ?? `${origin}, reply ${number} when the dataset was made`;
  };
}
