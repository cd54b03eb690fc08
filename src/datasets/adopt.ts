import { statSync } from 'node:fs';
import { basename } from 'node:path';
import { partition } from 'es-toolkit';
import { digest } from '../lib/digest.js';
import { InputError } from '../lib/errors.js';
import { type Dataset, type DatasetKind, inDataset } from './dataset.js';
import { folderRows, mixedRows } from './foreign-rows.js';
import type { DatasetContext } from './settings.js';

/** Stores rows from elsewhere as a dataset: one file, or a dataset's folder. */
export async function adoptDataset(context: DatasetContext, objective: DatasetKind, path: string): Promise<Dataset> {
  const { workspace, report, config } = context;
  const { held_out } = objective === 'sft' ? config.sft_dataset : config.kto_dataset;
  const rows = statSync(path, { throwIfNoEntry: false })?.isDirectory()
    ? await folderRows(path, objective)
    : await mixedRows([path], objective, held_out, config.seed);
  const [train, heldOut] = partition(rows, ({ split }) => split === 'train');
  const good = train.filter(({ label }) => label).length;
  if (objective === 'kto' && (good === 0 || good === train.length))
    throw new InputError(
      `${path}: KTO needs both classes, but there are ${good} good and ${train.length - good} bad training rows`,
    );

  const id = `${objective}-rows-${digest(rows.map(({ row_id, group_id, split }) => [row_id, group_id, split]))}`;
  const inputs = { file: basename(path), path };
  const classes = objective === 'kto' ? Object.entries({ good, bad: train.length - good }) : [];
  const dataset = await workspace.publish<Dataset>('datasets', id, {
    rows: { dataset_rows: inDataset(id, rows) },
    manifest: {
      dataset: id,
      objective,
      inputs,
      wordings: [],
      train_rows: train.length,
      held_out_rows: heldOut.length,
      left_out: {},
      counts: classes.map(([value, count]) => ({ by: 'label', value, before: count, after: count })),
    },
  });
  const shown = classes.length > 0 ? ` (${classes.map(([label, count]) => `${count} ${label}`).join(', ')})` : '';
  const unit = objective === 'dpo' ? 'pairs' : 'rows';
  report.note(`${train.length} training ${unit}${shown} and ${heldOut.length} held out: ${id}`);
  return dataset;
}
