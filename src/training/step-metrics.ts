import { join } from 'node:path';
import { mapKeys } from 'es-toolkit';
import { readJson } from '../lib/json.js';
import { readEntries } from '../lib/lines.js';
import { modelFolder, type TrainedModel } from '../models/ancestry.js';
import type { StepMetrics } from '../runtime/native.js';
import type { Workspace } from '../store/workspace.js';

/** Each step's metrics so far, while a model trains. */
export const liveMetricsFile = (workspace: Workspace, model: string): string =>
  workspace.path('training', model, 'metrics.jsonl');

/** The held-out metrics before training and of the model that was kept, as steps of its curves. */
export const heldOutSteps = ({
  steps,
  kept_step = steps,
  held_out_before,
  held_out,
}: TrainedModel['report']): StepMetrics[] =>
  [held_out_before, held_out].flatMap((metrics, index) =>
    metrics ? [{ ...mapKeys(metrics, (_, name) => `held_out/${name}`), step: index * kept_step }] : [],
  );

/** The metrics of each step of a model, in order, whether it is finished or still trains. */
export function stepsOfModel(workspace: Workspace, model: string): StepMetrics[] {
  const folder = modelFolder(workspace, model);
  const report = folder && readJson<TrainedModel['report']>(join(folder, 'report.json'));
  const lines = report
    ? [...readEntries<StepMetrics>(join(folder, 'metrics.jsonl')), ...heldOutSteps(report)]
    : readEntries<StepMetrics>(liveMetricsFile(workspace, model));
  // A resumed training takes its last steps again.
  const steps = new Map<number, StepMetrics>();
  for (const metrics of lines) steps.set(metrics.step, { ...steps.get(metrics.step), ...metrics });
  return [...steps.values()].sort((a, b) => a.step - b.step);
}
