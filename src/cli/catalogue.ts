import { InputError } from '../lib/errors.js';
import { count } from '../lib/figures.js';
import { type Label, labelsIn, lookUp, relabel } from '../store/names.js';
import { Workspace } from '../store/workspace.js';
import { type Options, print } from './options.js';
import { tableOf } from './tables.js';

type Labelled = { name?: string | null; tags: string[] };

export const withTags = <Item extends Labelled>(items: Item[], { tag = [] }: Options): Item[] =>
  items.filter(({ tags }) => tag.every((each) => tags.includes(each)));

/** Only those of the two columns that any item fills. */
export const labelColumns = (items: Labelled[]) => ({
  ...(items.some(({ name }) => name) && { name: ({ name }: Labelled) => name ?? '' }),
  ...(items.some(({ tags }) => tags.length > 0) && { tags: ({ tags }: Labelled) => tags.join(' ') }),
});

const minute = (time: string): string => `${time.slice(0, 16)}Z`;

interface ModelLine extends Labelled {
  model: string;
  parent: string;
  dataset_id: string | null;
  steps: number;
  held_out_loss: number | null;
  freed: boolean;
  created_at: string;
}

export async function listModels(options: Options): Promise<void> {
  const workspace = Workspace.open(options.workspace);
  const models = withTags(await workspace.query<ModelLine>('SELECT * EXCLUDE (settings) FROM models'), options);
  const labelOf = labelsIn(workspace);
  const called = (id: string): string => labelOf(id).name ?? id;
  const listing = tableOf(models, {
    model: ({ model, freed }) => (freed ? `${model} (freed)` : model),
    ...labelColumns(models),
    from: ({ parent }) => called(parent),
    dataset: ({ dataset_id }) => (dataset_id ? called(dataset_id) : 'its own games'),
    steps: ({ steps }) => count(steps),
    'held-out loss': ({ held_out_loss }) => held_out_loss?.toFixed(3) ?? '–',
    made: ({ created_at }) => minute(created_at),
  });
  print(options, models, () => (models.length > 0 ? listing : `${workspace.root} has no such models.`));
}

interface DatasetLine extends Labelled {
  dataset_id: string;
  objective: string;
  train_rows: number;
  held_out_rows: number;
  created_at: string;
}

export async function listDatasets(options: Options): Promise<void> {
  const workspace = Workspace.open(options.workspace);
  const datasets = withTags(await workspace.query<DatasetLine>('SELECT * EXCLUDE (settings) FROM datasets'), options);
  const listing = tableOf(datasets, {
    dataset: ({ dataset_id }) => dataset_id,
    ...labelColumns(datasets),
    for: ({ objective }) => objective,
    'training rows': ({ train_rows }) => count(train_rows),
    'held out': ({ held_out_rows }) => count(held_out_rows),
    made: ({ created_at }) => minute(created_at),
  });
  print(options, datasets, () => (datasets.length > 0 ? listing : `${workspace.root} has no such datasets.`));
}

export async function changeLabel(given: string, change: (label: Label) => Label, options: Options): Promise<void> {
  const workspace = Workspace.open(options.workspace);
  const found = lookUp(workspace, given, ['model', 'dataset', 'run']);
  if (!found) throw new InputError(`${workspace.root} has no model, dataset or run "${given}"`);
  const { name, tags } = await relabel(Workspace.create(workspace.root), found.kind, found.id, change);
  const called = name ? `is called ${name}` : 'has no name';
  print(
    options,
    { ...found, name: name ?? null, tags },
    () => `The ${found.kind} ${found.id} ${called}${tags.length > 0 ? `, and is tagged ${tags.join(', ')}` : ''}.`,
  );
}
