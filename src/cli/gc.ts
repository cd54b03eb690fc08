import { partition, sumBy } from 'es-toolkit';
import prettyBytes from 'pretty-bytes';
import { InputError } from '../lib/errors.js';
import { diskUsage, findGarbage, free, type Garbage } from '../runs/garbage.js';
import { Workspace } from '../store/workspace.js';
import { type Options, print } from './options.js';
import { say } from './progress.js';
import { tableOf } from './tables.js';

const WHAT = {
  journal: 'paid answers of abandoned work',
  checkpoint: 'an abandoned training',
  model: "a model's weights",
};

const sizeOf = (items: { bytes: number }[]): string => prettyBytes(sumBy(items, ({ bytes }) => bytes));

export async function collectGarbage(models: string[], options: Options & { delete?: boolean }): Promise<void> {
  const workspace = Workspace.open(options.workspace);
  if (!workspace.exists) throw new InputError(`There is no workspace at ${workspace.root}`);
  const [usage, found] = [await diskUsage(workspace), await findGarbage(workspace, models)];
  const [kept, freeable] = partition(found, ({ needed_by }) => needed_by.length > 0);
  const listing = (items: Garbage[], note: (item: Garbage) => string): string =>
    tableOf(items, { folder: ({ path }) => path, size: (item) => sizeOf([item]), '': note });
  const sections = [
    `${workspace.root} takes ${sizeOf(usage)}.\n${tableOf(usage, { folder: ({ folder }) => folder, size: (item) => sizeOf([item]) })}`,
    kept.length > 0 &&
      `Kept for unfinished runs, until they finish or are cancelled:\n${listing(kept, ({ needed_by }) => needed_by.join(', '))}`,
    freeable.length > 0
      ? `${sizeOf(freeable)} can be freed:\n${listing(freeable, ({ kind }) => WHAT[kind])}`
      : 'Nothing can be freed.',
  ];
  print(options, { usage, kept, freeable }, () => sections.filter(Boolean).join('\n\n'));
  if (freeable.length > 0 && !options.delete)
    say('Nothing was deleted. To free these, run the same command with --delete.');
  if (!options.delete) return;
  const freed: Garbage[] = [];
  for (const item of freeable) if (await free(Workspace.create(workspace.root), item)) freed.push(item);
  say(`Freed ${sizeOf(freed)}.`);
  if (kept.some(({ kind }) => kind === 'model')) process.exitCode = 1;
}
