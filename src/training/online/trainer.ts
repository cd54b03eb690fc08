import { existsSync } from 'node:fs';
import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pick } from 'es-toolkit';
import { setupFor } from '../../arena/schedule.js';
import { readJson, writeJson } from '../../lib/json.js';
import { listRecords, type TrainedModel } from '../../models/ancestry.js';
import { templateArgumentsIn } from '../../models/check.js';
import { buildModel } from '../build.js';
import { unlessItKeepsDying } from '../deaths.js';
import { launchTrainer } from '../launch.js';
import type { TrainingContext } from '../settings.js';
import type { Metrics } from './diagnoses.js';
import { inboxFile } from './rollouts.js';
import type { Learner, Session } from './session.js';
import { weightsFolder } from './session.js';
import { AS_OFFLINE } from './settings.js';

const POLL_MS = 20;
const METRICS_FILE = 'metrics.json';

const OPTIMISER = [...AS_OFFLINE, 'schedule', 'warmup_ratio'] as const;
const LOSS = ['updates', 'loss_type', 'epsilon', 'epsilon_high', 'beta', 'minibatches', 'iterations'] as const;

/** Runs one learner's trainer through every update, and stores the model that it ends with. */
export function runLearner(
  context: TrainingContext,
  { settings, parent, start, extends: extension, opponent, takesTurns }: Session,
  learner: Learner,
  /** Told each time that the trainer has done an update, or caught up with one, and is idle. */
  onIdle: (update: number) => void,
): Promise<TrainedModel> {
  const { config } = context;
  const { temperature, max_tokens } = config.sampling;
  const chat_template_kwargs = templateArgumentsIn(config.sampling);
  return buildModel(context, learner.model, async (folder, output) => {
    writeJson(join(folder, 'job.json'), {
      objective: 'grpo',
      model: parent.folder,
      train: learner.inbox,
      output,
      work_dir: join(folder, 'state'),
      chat_template_kwargs,
      settings: { ...pick(settings, OPTIMISER), seed: config.seed },
      online: { ...pick(settings, LOSS), weights: learner.weightsDir, temperature, max_completion_length: max_tokens },
      takes_turns: takesTurns,
      extends: extension && { ...extension, reference: start.folder },
    });
    const launch = { ...settings, ...learner.trainer };
    await unlessItKeepsDying(context, folder, (reached) =>
      launchTrainer(context, join(folder, 'job.json'), `train-${learner.side}`, launch, (progress) => {
        reached(progress);
        if (progress.task === 'update') onIdle(progress.done);
      }),
    );
    await listRecords(context.workspace, output, parent);
    return {
      objective: 'grpo' as const,
      parent: parent.name,
      extends: extension,
      wordings: [config.plugin.game.describe(setupFor(config, 'rollout', 0).options).wording],
      settings: {
        ...settings,
        seed: config.seed,
        temperature,
        chat_template_kwargs,
        game: config.game.name,
        side: learner.side,
        opponent: opponent?.name,
      },
      report: readJson(join(output, 'report.json')) as TrainedModel['report'],
    };
  });
}

export const isApplied = (learner: Learner, update: number): boolean => existsSync(weightsFolder(learner, update));

/** The trainer's own metrics of an update, once it has published the weights. */
export async function untilApplied(learner: Learner, update: number, signal: AbortSignal): Promise<Metrics> {
  for (; !isApplied(learner, update); await sleep(POLL_MS)) signal.throwIfAborted();
  return readJson(join(weightsFolder(learner, update), METRICS_FILE)) as Metrics;
}

/** Frees the disk of an update that nothing needs any more. Its metrics stay, to show that it was applied. */
export async function discardUpdate(learner: Learner, update: number): Promise<void> {
  await rm(inboxFile(learner, update), { force: true });
  const folder = weightsFolder(learner, update);
  for (const file of await readdir(folder)) if (file !== METRICS_FILE) await rm(join(folder, file));
}
