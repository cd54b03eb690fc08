import { InputError } from '../errors.js';
import { type ChatRow, readChatRows } from '../formats/chat-rows.js';
import type { Row } from '../store/tables.js';
import type { Workspace } from '../store/workspace.js';
import { heldOutGroups } from './split.js';

export type Objective = 'sft' | 'kto';

export const SFT_KINDS = ['action', 'speech', 'vote', 'role_prediction'] as const;
export type SftKind = (typeof SFT_KINDS)[number];

export type DatasetRow = Omit<Row<'dataset_rows'>, 'dataset_id'>;

/** What a dataset was made from. It has its other settings too. */
interface Inputs {
  games?: number;
  batches?: string[];
  file?: string;
  rules?: string;
  variant?: string;
  verifier?: string;
  reject_on?: string[];
  shuffle_labels?: boolean;
}

export interface Dataset {
  dataset: string;
  objective: Objective;
  inputs: Inputs;
  /** The wordings of its games' prompts. */
  wordings: string[];
  train_rows: number;
  held_out_rows: number;
  /** The users' own labels that it honours, as they stood when it was made. */
  overrules?: Row<'overrules'>[];
  /** Turns that did not become rows, by reason. */
  left_out: Record<string, number>;
  /** Training rows of each sort, before and after resampling. */
  counts: { by: string; value: string; before: number; after: number }[];
}

export function requireDataset(workspace: Workspace, id: string, objective?: Objective): Dataset {
  const dataset = workspace.manifest<Dataset>('datasets', id);
  if (!dataset) throw new InputError(`${workspace.root} has no dataset "${id}": its datasets folder lists them`);
  if (objective && dataset.objective !== objective)
    throw new InputError(`"${id}" is a dataset for ${dataset.objective}, not for ${objective}`);
  return dataset;
}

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

export function describeLeftOut(leftOut: Dataset['left_out']): string {
  const reasons = Object.entries(leftOut).map(([reason, count]) => `${count} ${reason}`);
  return reasons.length > 0 ? ` Left out: ${reasons.join(', ')}.` : '';
}
