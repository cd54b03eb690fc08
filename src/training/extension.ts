import { InputError } from '../lib/errors.js';
import { ancestryOf, type TrainedModel } from '../models/ancestry.js';
import type { Model } from '../models/resolve.js';
import type { Workspace } from '../store/workspace.js';

export interface Extension {
  /** The model that is trained on. */
  from: TrainedModel;
  /** For the new model's manifest. */
  extends: NonNullable<TrainedModel['extends']>;
}

/** The model that a training, with all its extensions, began from. */
export const referenceOf = (model: TrainedModel): string => model.extends?.reference ?? model.parent;

/** Checks that a model came of the same training as the one that would go on from it. */
export function extensionOf(
  workspace: Workspace,
  model: string,
  { objective, dataset, start }: { objective: string; dataset?: string; start: Model },
): Extension {
  const [from] = ancestryOf(workspace, model);
  const refuse = (problem: string): never => {
    throw new InputError(`${objective}.extend: ${problem}`);
  };
  if (!from) return refuse(`${workspace.root} has no trained model "${model}": makto models lists them`);
  if (from.objective !== objective) refuse(`${model} was trained by ${from.objective}`);
  const remedy = `use makto extend ${model}, or make it the base of a new training`;
  if (from.dataset !== dataset) refuse(`${model} was trained on ${from.dataset}, not on ${dataset}: ${remedy}`);
  if (referenceOf(from) !== start.name)
    refuse(`${model} was trained from ${referenceOf(from)}, not from ${start.name}: ${remedy}`);
  const steps = (from.extends?.steps ?? 0) + (from.report.kept_step ?? from.report.steps);
  return { from, extends: { reference: start.name, steps } };
}
