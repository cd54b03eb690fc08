import { omit } from 'es-toolkit';
import { InputError } from '../lib/errors.js';
import { ancestryOf, modelFolder, type TrainedModel } from '../models/ancestry.js';
import type { StoredRun } from '../runs/history.js';
import { runThatTrained } from '../runs/origins.js';
import { idOf } from '../store/names.js';
import { Workspace } from '../store/workspace.js';
import { referenceOf } from '../training/extension.js';
import { given, type Options } from './options.js';
import { requestFor, startRun } from './start.js';

/** Starts the run that trained a model again, with the model as the one to extend. */
export async function extendModel(
  reference: string,
  options: Options & { epochs?: number; steps?: number },
): Promise<void> {
  const workspace = Workspace.open(options.workspace);
  const [trained] = ancestryOf(workspace, idOf(workspace, reference, 'model'));
  if (!trained) throw new InputError(`${workspace.root} has no trained model "${reference}": makto models lists them`);
  const { model, objective, dataset } = trained;
  const { epochs, steps } = options;
  if (objective === 'grpo' && steps === undefined)
    throw new InputError('Say how many more updates to make, with --steps');
  if ((epochs ?? steps) === undefined) throw new InputError('Say how much longer to train, with --epochs or --steps');
  const origin = runThatTrained(workspace, trained);
  if (!origin)
    throw new InputError(
      `The run that trained ${model} is gone. Train with its config, and name the model under extend.`,
    );
  const { seed, chat_template_kwargs: _kwargs, ...settings } = trained.settings as Record<string, unknown>;
  const config = { ...omit(origin.config, ['sweep']), seed, generations: null };
  const flags = { [`${objective}.extend`]: model };
  if (objective === 'grpo') {
    // Its warm start is not made again, which might give another model.
    const start = origin.config.grpo?.base ? undefined : baseOf(workspace, trained, origin);
    return startRun(
      await requestFor('makto', options, { config }, { ...flags, 'grpo.updates': steps, 'use.sft_model': start }),
      options,
    );
  }

  // No run is longer than one epoch for each of its steps.
  const length = { [`${objective}.epochs`]: epochs ?? steps, [`${objective}.max_steps`]: steps ?? null };
  const args = given({
    config: { ...config, [objective]: settings },
    objective,
    dataset,
    base: baseOf(workspace, trained, origin),
  });
  await startRun(await requestFor('train', options, args, { ...flags, ...length }), options);
}

/** A folder is stored under a name that does not lead back to it, so it is taken from the run. */
function baseOf(workspace: Workspace, trained: TrainedModel, { args, config: { use, sft } }: StoredRun): unknown {
  if (modelFolder(workspace, referenceOf(trained))) return referenceOf(trained);
  if ('base' in args && args.base) return args.base;
  return trained.objective === 'sft' ? sft.base : (use.champion ?? use.sft_model);
}
