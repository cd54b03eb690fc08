import { join, resolve } from 'node:path';
import { BUILT_IN_PLUGINS, gameOfWording, titleOf } from '../config/plugins.js';
import { requireDataset } from '../datasets/dataset.js';
import { exportDataset, type FileType, type Trainer } from '../exchange/dataset-export.js';
import { TRAINING_CONFIG } from '../exchange/llama-factory.js';
import { exportModel } from '../exchange/model-export.js';
import { exportPeople } from '../exchange/people-export.js';
import { InputError } from '../lib/errors.js';
import { counted } from '../lib/figures.js';
import { intoNewFolder } from '../lib/new-folder.js';
import { idOf } from '../store/names.js';
import { type Pseudonyms, pseudonymsIn } from '../store/people.js';
import { type GameFilter, matchingGames } from '../store/selection.js';
import { Workspace } from '../store/workspace.js';
import { type Options, print } from './options.js';

type ExportOptions = Options & { out: string; pseudonyms?: boolean };

const pseudonymsFor = async (workspace: Workspace, options: ExportOptions): Promise<Pseudonyms> =>
  options.pseudonyms ? pseudonymsIn(workspace) : new Map();

const describeFiles = (files: Record<string, number>): string =>
  Object.entries(files)
    .map(([file, rows]) => `${file} (${counted(rows, 'row')})`)
    .join(' and ');

export async function writePeople(filter: GameFilter, options: ExportOptions): Promise<void> {
  const [workspace, out] = [Workspace.open(options.workspace), resolve(options.out)];
  const [games, pseudonyms] = [await matchingGames(workspace, filter), await pseudonymsFor(workspace, options)];
  const files = await intoNewFolder(out, () => exportPeople(workspace, games, out, pseudonyms));
  print(options, { files, out }, () => `${describeFiles(files)} written to ${out}`);
}

export async function writeGames(filter: GameFilter, options: ExportOptions & { format: string }): Promise<void> {
  const [workspace, out] = [Workspace.open(options.workspace), resolve(options.out)];
  const formats = BUILT_IN_PLUGINS.flatMap((plugin) =>
    Object.entries(plugin.exporters ?? {}).map(([name, write]) => ({ ...plugin, name, write })),
  );
  const format = formats.find(({ name }) => name === options.format);
  if (!format) throw new InputError(`--format: expected ${formats.map(({ name }) => name).join(' or ')}`);
  const games = await matchingGames(workspace, { ...filter, game: format.game.name });
  if (games.length === 0) throw new InputError(`${workspace.root} has no ${titleOf(format)} games to export`);
  await intoNewFolder(out, async () => format.write(workspace, games, out, await pseudonymsFor(workspace, options)));
  print(options, { games: games.length, out }, () => `${counted(games.length, 'game')} written to ${out}`);
}

export async function writeDataset(
  given: string,
  options: ExportOptions & { format: FileType; for: Trainer },
): Promise<void> {
  const [workspace, out] = [Workspace.open(options.workspace), resolve(options.out)];
  const id = idOf(workspace, given, 'dataset');
  const dataset = requireDataset(workspace, id);
  const pseudonyms = await pseudonymsFor(workspace, options);
  const files = await intoNewFolder(out, () =>
    exportDataset(workspace, dataset, { format: options.format, trainer: options.for, out, pseudonyms }),
  );
  const command = `llamafactory-cli train ${join(out, TRAINING_CONFIG)} model_name_or_path=MODEL template=TEMPLATE`;
  const next = options.for === 'llama-factory' ? `\nTrain on whole rows with: ${command}` : '';
  print(options, { dataset: id, files, out }, () => `${describeFiles(files)} written to ${out}${next}`);
}

export async function writeModel(given: string, options: ExportOptions): Promise<void> {
  const [workspace, out] = [Workspace.open(options.workspace), resolve(options.out)];
  const model = idOf(workspace, given, 'model');
  await intoNewFolder(out, () => exportModel(workspace, model, out, gameOfWording));
  print(options, { model, out }, () => `${model} and its model card written to ${out}`);
}
