import { join } from 'node:path';
import { difference, uniqBy } from 'es-toolkit';
import { readJson, writeJson } from '../lib/json.js';
import { RECORD, recordNames } from '../store/records.js';
import type { Workspace } from '../store/workspace.js';

type Metrics = Record<string, number> | null;

/** A trained model's manifest. */
export interface TrainedModel {
  model: string;
  objective: string;
  /** Missing for GRPO, whose episodes the `episodes` view lists. */
  dataset?: string;
  parent: string;
  wordings: string[];
  /** The checkpoint's checksum. */
  weights: string;
  /** The run that trained it. Missing before format 3. */
  run_id?: string;
  settings: object;
  /** If it extends its parent's training: the model that the training began from, and the steps that came before its own. */
  extends?: { reference: string; steps: number };
  report: { steps: number; kept_step?: number; held_out: Metrics; held_out_before: Metrics };
}

type Checkpoint = { folder: string; checksum: string };

/** Kept in a model's own folder, so that it outlasts the model's ancestors and goes with an export. */
export const RECORDS_FILE = 'human_games.json';

/** `makto gc` moves all of a model but its weights from the first to the second. */
const SHELVES = ['models', 'freed_models'] as const;

/** The folder with a model's manifest and metrics, even if its weights were freed. */
export function modelFolder(workspace: Workspace, model: string): string | undefined {
  const shelf = SHELVES.find((each) => workspace.manifest(each, model));
  return shelf && workspace.path(shelf, model);
}

/** Every model but the untrained ones, freed or not. */
export const trainedModels = (workspace: Workspace): TrainedModel[] =>
  uniqBy(
    SHELVES.flatMap((shelf) => workspace.manifests<TrainedModel>(shelf)),
    ({ model }) => model,
  ).filter(({ parent }) => parent);

/** A model and those that it was trained from, as far back as they were trained in this workspace. */
export function ancestryOf(workspace: Workspace, model: string): TrainedModel[] {
  const [trained] = SHELVES.flatMap((shelf) => workspace.manifest<Partial<TrainedModel>>(shelf, model) ?? []);
  return trained?.parent ? [trained as TrainedModel, ...ancestryOf(workspace, trained.parent)] : [];
}

/** The human games that a model or its ancestors learnt from, by `recordNames`. Undefined if makto did not train it. */
export async function recordsTrainedOn(
  workspace: Workspace,
  { folder, checksum }: Checkpoint,
): Promise<string[] | undefined> {
  const listed = readJson<string[]>(join(folder, RECORDS_FILE));
  if (listed) return listed;
  // Models of format 1 have no list, so look the model up by its checksum, which also finds an exported copy.
  const ancestry = ancestryOf(workspace, trainedModels(workspace).find((one) => one.weights === checksum)?.model ?? '');
  const oldest = ancestry.at(-1);
  if (!oldest) return undefined;
  const datasets = ancestry.flatMap(({ dataset }) => dataset ?? []);
  const lostModel = /^(sft|kto|dpo|rft|grpo)-[0-9a-f]+$/.test(oldest.parent);
  if (!lostModel && datasets.every((id) => workspace.manifest('datasets', id))) return recordsIn(workspace, datasets);
  // What a deleted ancestor learnt from is unknown, so a game counts as seen unless every dataset that has it holds it out.
  const nameOf = await recordNames(workspace);
  const human = await workspace.values("SELECT game_id FROM games WHERE source = 'expert'");
  const unseen = difference(await recordsIn(workspace, undefined, 'held_out'), await recordsIn(workspace, undefined));
  return difference([...new Set(human.map(nameOf))], unseen);
}

/** A row that was exported and came back as a user's own has its game in `group_id`. */
async function recordsIn(workspace: Workspace, datasets: string[] | undefined, split = 'train'): Promise<string[]> {
  const nameOf = await recordNames(workspace);
  const games = await workspace.values(
    `SELECT DISTINCT coalesce(game_id, group_id) AS game FROM dataset_rows
     WHERE split = $split AND ${datasets ? 'list_contains($datasets, dataset_id)' : 'true'}`,
    { split, datasets: datasets ?? [] },
  );
  return [...new Set(games.map(nameOf))].filter((name) => name.startsWith(RECORD));
}

/** Lists, in a new model's folder, the human games that it has learnt from. */
export async function listRecords(
  workspace: Workspace,
  folder: string,
  parent: Checkpoint,
  dataset?: string,
): Promise<void> {
  const inherited = (await recordsTrainedOn(workspace, parent)) ?? [];
  const own = dataset ? await recordsIn(workspace, [dataset]) : [];
  writeJson(join(folder, RECORDS_FILE), [...new Set([...inherited, ...own])].sort());
}
