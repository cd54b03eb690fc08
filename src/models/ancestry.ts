import type { Workspace } from '../store/workspace.js';
import type { TrainedModel } from './train.js';

/** Every model but the untrained ones. */
export const trainedModels = (workspace: Workspace): TrainedModel[] =>
  workspace.manifests<TrainedModel>('models').filter(({ parent }) => parent);

/** A model and those that it was trained from, as far back as they were trained in this workspace. */
export function ancestryOf(workspace: Workspace, model: string): TrainedModel[] {
  const trained = workspace.manifest<Partial<TrainedModel>>('models', model);
  return trained?.parent ? [trained as TrainedModel, ...ancestryOf(workspace, trained.parent)] : [];
}

/** The games that some models or their ancestors learnt from, translations of those games included. */
export async function gamesTrainedOn(workspace: Workspace, models: string[]): Promise<Set<string>> {
  const datasets = models.flatMap((model) => ancestryOf(workspace, model)).flatMap(({ dataset }) => dataset ?? []);
  const rows = await workspace.query<{ game_id: string }>(
    `WITH records AS (SELECT game_id, coalesce(origin, game_id) AS record FROM games)
     SELECT game_id FROM records WHERE record IN (
       SELECT record FROM records JOIN dataset_rows USING (game_id) WHERE split = 'train' AND list_contains($datasets, dataset_id))`,
    { datasets },
  );
  return new Set(rows.map(({ game_id }) => game_id));
}
