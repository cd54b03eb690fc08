import { InputError } from '../lib/errors.js';
import { counted } from '../lib/figures.js';
import type { Row } from '../store/tables.js';
import type { Workspace } from '../store/workspace.js';

/** Rows to imitate, rows with labels, or pairs of a better and a worse reply. */
export type DatasetKind = 'sft' | 'kto' | 'dpo';

export const SFT_KINDS = ['action', 'speech', 'vote', 'role_prediction'] as const;
export type SftKind = (typeof SFT_KINDS)[number];

export type DatasetRow = Omit<Row<'dataset_rows'>, 'dataset_id'>;

export const inDataset = (dataset_id: string, rows: DatasetRow[]): Row<'dataset_rows'>[] =>
  rows.map((row) => ({ dataset_id, ...row }));

/** What a dataset was made from. It has its other settings too. */
interface Inputs {
  games?: number;
  batches?: string[];
  agents?: string[];
  file?: string;
  rules?: string;
  variant?: string;
  verifier?: string;
  reject_on?: string[];
  shuffle_labels?: boolean;
}

export interface Dataset {
  dataset: string;
  objective: DatasetKind;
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

export function requireDataset(workspace: Workspace, id: string, objective?: DatasetKind): Dataset {
  const dataset = workspace.manifest<Dataset>('datasets', id);
  if (!dataset) throw new InputError(`${workspace.root} has no dataset "${id}": makto datasets lists them`);
  if (objective && dataset.objective !== objective)
    throw new InputError(`"${id}" is a dataset for ${dataset.objective}, not for ${objective}`);
  return dataset;
}

export function describeLeftOut(leftOut: Dataset['left_out']): string {
  const reasons = Object.entries(leftOut).map(([reason, count]) => `${count} ${reason}`);
  return reasons.length > 0 ? ` Left out: ${reasons.join(', ')}.` : '';
}

/** A pair needs a fork, so an overrule can take one away but cannot make one. */
export const describeOverrules = ({ objective, overrules = [] }: Dataset): string =>
  objective === 'dpo'
    ? `It has no pair that contradicts one of ${counted(overrules.length, 'overruled label')}.`
    : `It honours ${counted(overrules.length, 'overruled label')}.`;
