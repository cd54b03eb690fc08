import { Bool, Int32, Utf8 } from 'apache-arrow';
import { MESSAGES, writeArrowFile } from '../lib/arrow-file.js';
import type { Row } from '../store/tables.js';
import type { Workspace } from '../store/workspace.js';

const COLUMNS = {
  row_id: new Utf8(),
  group: new Utf8(),
  prompt: MESSAGES,
  completion: new Utf8(),
  rejected: new Utf8(),
  label: new Bool(),
  copies: new Int32(),
  source: new Utf8(),
};

/** Writes one side of a dataset as the Arrow file that the trainer reads. `sourceOf` places users' own rows. */
export function writeArrow(
  workspace: Workspace,
  dataset: string,
  split: Row<'dataset_rows'>['split'],
  path: string,
  sourceOf = (rowId: string): string => rowId,
): Promise<void> {
  const chunks = workspace.stream<{ row_id: string; kind: string }>(
    `SELECT row_id, kind, group_id AS "group", prompt, completion, rejected, label, copies FROM dataset_rows
     WHERE dataset_id = $dataset AND split = $split ORDER BY group_id, turn, row_id`,
    { dataset, split },
  );
  async function* withSources(): AsyncGenerator<object[]> {
    for await (const rows of chunks)
      yield rows.map(({ kind, ...row }) => ({ ...row, source: kind === 'mixed_in' ? sourceOf(row.row_id) : null }));
  }
  return writeArrowFile(path, COLUMNS, withSources());
}
