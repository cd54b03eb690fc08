import type { TrainedModel } from '../models/ancestry.js';
import type { Workspace } from '../store/workspace.js';
import { readRuns, type StoredRun } from './history.js';

/** A model from before format 3 does not name its run, but that run's result names the model. */
export function runThatTrained(
  workspace: Workspace,
  { model, run_id }: TrainedModel,
  runs = readRuns(workspace),
): StoredRun | undefined {
  const trainings = runs.filter(({ workflow }) => ['makto', 'train', 'extraction'].includes(workflow));
  return (
    trainings.find(({ id }) => id === run_id) ??
    trainings.find(({ outcome }) => JSON.stringify(outcome ?? '').includes(model))
  );
}
