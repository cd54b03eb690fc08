import { join } from 'node:path';
import { omit } from 'es-toolkit';
import { resolveAgent } from '../agents/resolve.js';
import { writeArrow } from '../datasets/arrow.js';
import { requireDataset } from '../datasets/dataset.js';
import { sourcesOf } from '../datasets/foreign-rows.js';
import { digest } from '../lib/digest.js';
import { InputError } from '../lib/errors.js';
import { readJson } from '../lib/json.js';
import { listRecords, type TrainedModel } from '../models/ancestry.js';
import { templateArgumentsIn } from '../models/check.js';
import { resolveModel } from '../models/resolve.js';
import { gpusFor } from '../runtime/gpus.js';
import { runNative } from '../runtime/native.js';
import { buildModel } from './build.js';
import { extensionOf } from './extension.js';
import { runOffline } from './offline.js';
import { OBJECTIVES, type ObjectiveName, type TrainingContext } from './settings.js';
import { stepsOfModel } from './step-metrics.js';
import type { TrainerSettings } from './trainer-settings.js';
import { BESIDE_SETTINGS, LAUNCH, OPERATIONAL, type ScratchModel } from './trainer-settings.js';
import { reportValidationCost } from './validation-play.js';

/** Raised whenever the same rows and settings would train another model. */
const VERSION = 2;

export interface TrainingJob {
  objective: ObjectiveName;
  dataset: string;
  /** The model to start from. It defaults to the objective's own `base`, as in `sft.base`. */
  base?: string;
  /** The file or folder that the dataset has just been made from, for messages about its rows. */
  source?: string;
}

export async function train(
  context: TrainingContext,
  { objective, dataset, base, source }: TrainingJob,
): Promise<TrainedModel & { dataset: string }> {
  const { workspace, config, report } = context;
  const stored = requireDataset(workspace, dataset, OBJECTIVES[objective].rows);
  const { base: configuredBase, ...own }: TrainerSettings = config[objective];
  const given = base ?? configuredBase;
  if (!given) throw new InputError('Name the model to start from with --base, or for SFT in sft.base');
  // So that a worker with no GPU hands the stage on before it installs or downloads anything.
  await gpusFor(context, own.device !== 'cpu');
  const reference = typeof given === 'string' ? given : await newModel(context, given, dataset);
  const start = await resolveModel(context, reference);
  const extension = own.extend ? extensionOf(workspace, own.extend, { objective, dataset, start }) : undefined;
  // The seed draws the games that are set aside.
  const setAside =
    extension && (extension.from.settings as { seed: number }).seed === config.seed
      ? validationShareOf(extension.from.settings)
      : 0;
  if (extension && validationShareOf(own) > setAside)
    throw new InputError(
      `${objective}: ${own.extend} has learnt from the rows that would choose a checkpoint. Choose by play, with validation_pairs, or leave out keep_best and patience.`,
    );
  const parent = own.extend ? await resolveModel(context, own.extend) : start;
  const settings = { ...own, seed: config.seed };
  const chat_template_kwargs = templateArgumentsIn(config.sampling);
  const play = own.validation_pairs
    ? [omit(config.game, ['module']), config.plugin.revision, (await resolveAgent(context, reference)).fingerprint]
    : [];
  // A validation that chooses nothing, and plays no game, leaves no trace in the model.
  const idle =
    own.keep_best || own.patience || own.validation_pairs
      ? []
      : (['validate_every', 'keep_best', 'validation_share'] as const);
  const id = `${objective}-${digest(VERSION, dataset, parent.checksum, chat_template_kwargs, omit(settings, [...OPERATIONAL, ...idle]), ...play)}`;

  report.training(id);
  const trained = await buildModel(context, id, async (folder, output) => {
    const held_out = stored.held_out_rows > 0 ? join(folder, 'held_out.arrow') : null;
    const job = {
      objective,
      model: parent.folder,
      train: join(folder, 'train.arrow'),
      held_out,
      output,
      work_dir: join(folder, 'state'),
      chat_template_kwargs,
      settings: omit(settings, [...LAUNCH, ...BESIDE_SETTINGS]),
      extends: extension && { ...extension.extends, reference: start.folder },
    };
    const sourceOf = await sourcesOf(stored, source);
    await writeArrow(workspace, dataset, 'train', job.train, sourceOf);
    if (held_out) await writeArrow(workspace, dataset, 'held_out', held_out, sourceOf);
    await runOffline(context, { id, folder, job, settings, models: [parent, start], rival: reference });
    await listRecords(workspace, output, parent, dataset);
    return {
      objective,
      dataset,
      parent: parent.name,
      extends: extension?.extends,
      wordings: stored.wordings,
      settings: { ...settings, chat_template_kwargs },
      report: readJson(join(output, 'report.json')) as TrainedModel['report'],
    };
  });

  if (own.validation_pairs) await reportValidationCost(context, id);
  reportResult(context, trained);
  return trained;
}

/** The share of a dataset's training games that is set aside to choose a checkpoint. */
const validationShareOf = ({
  keep_best,
  patience,
  validation_pairs,
  validation_share = 0.05,
}: Partial<TrainerSettings>): number => ((keep_best || patience) && !validation_pairs ? validation_share : 0);

function reportResult(
  { workspace, report }: TrainingContext,
  { model, objective, report: summary }: TrainedModel,
): void {
  // A model that an earlier run trained has had no step reported in this one.
  for (const { step, ...metrics } of stepsOfModel(workspace, model)) report.metrics(objective, model, step, metrics);
  const { steps, kept_step = steps, held_out, held_out_before } = summary;
  const loss = (metrics: typeof held_out): string => metrics?.loss?.toFixed(3) ?? '?';
  const kept = kept_step < steps ? `, keeping step ${kept_step}` : '';
  report.note(
    `${steps} steps${kept}${held_out ? `, held-out loss ${loss(held_out_before)} → ${loss(held_out)}` : ''}: ${model}`,
  );
}

async function newModel(context: TrainingContext, sizes: ScratchModel, dataset: string): Promise<string> {
  const { seed } = context.config;
  const id = `base-${digest(VERSION, sizes, dataset, seed)}`;
  const { model } = await buildModel(context, id, async (folder, output) => {
    const rows = join(folder, 'train.arrow');
    const settings = { ...sizes, seed };
    await writeArrow(context.workspace, dataset, 'train', rows);
    await runNative(context, ['-m', 'makto_native.scratch', rows, output, JSON.stringify(settings)], 'new-model');
    return { dataset, settings };
  });
  return model;
}
