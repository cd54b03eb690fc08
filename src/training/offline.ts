import { appendFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { readJson, writeJson } from '../lib/json.js';
import type { TrainedModel } from '../models/ancestry.js';
import { placeTrainer } from '../models/placement.js';
import type { Model } from '../models/resolve.js';
import { holdGpus, visibleGpus } from '../runtime/gpus.js';
import { unlessItKeepsDying } from './deaths.js';
import { launchTrainer, type OnProgress, type TrainerResult, type Watched } from './launch.js';
import { trainOnMachines } from './machines.js';
import type { TrainingContext } from './settings.js';
import { heldOutSteps, liveMetricsFile } from './step-metrics.js';
import { openTensorBoard } from './tensorboard.js';
import type { TrainerSettings } from './trainer-settings.js';
import { winRateOf } from './validation-play.js';

interface OfflineJob {
  id: string;
  folder: string;
  /** The job file, but for its `validation`. */
  job: { objective: string; output: string };
  settings: TrainerSettings;
  /** Those whose folders the job names. */
  models: Model[];
  /** Whom its checkpoints play. */
  rival: string;
}

/** Runs the trainer to its end. For a checkpoint to play, the trainer exits, so that the servers can have its GPUs. */
export async function runOffline(
  context: TrainingContext,
  { id, folder, job, settings, models, rival }: OfflineJob,
): Promise<void> {
  const { workspace, report } = context;
  const { validate_every: every, keep_best, patience, validation_share: share, validation_pairs: pairs } = settings;
  const [jobFile, ratesFile] = [join(folder, 'job.json'), join(folder, 'win-rates.json')];
  const visible = await visibleGpus();
  const placed = placeTrainer(job.objective, settings, visible.length);
  await using tensorBoard = await openTensorBoard(context);
  const show: OnProgress = ({ task, done: step, total, metrics = {} }) => {
    const { loss } = metrics;
    report.progress(task.replace('_', '-'), step, total, loss === undefined ? '' : `loss ${loss.toFixed(3)}`);
    if (task !== 'train') return;
    appendFileSync(liveMetricsFile(workspace, id), `${JSON.stringify({ step, ...metrics })}\n`);
    tensorBoard.log(id, step, metrics);
    report.metrics(job.objective, id, step, metrics);
  };
  const watched: Watched = (launch) =>
    unlessItKeepsDying(context, folder, (reached) =>
      launch((progress) => {
        reached(progress);
        show(progress);
      }),
    );
  const trainOn = async (): Promise<TrainerResult> => {
    const { objective } = job;
    if ((settings.machines ?? 1) > 1) return trainOnMachines(context, { objective, folder, settings, models }, watched);
    await using _gpus = await holdGpus(context, visible, placed.gpus);
    const launch = { ...settings, ...placed };
    return await watched((onProgress) => launchTrainer(context, jobFile, `train-${objective}`, launch, onProgress));
  };
  for (const win_rates = readJson<Record<number, number>>(ratesFile) ?? {}; ; ) {
    writeJson(jobFile, { ...job, validation: { every, keep_best, patience, share, ...(pairs && { win_rates }) } });
    const { awaiting_play: step } = (await trainOn()) ?? {};
    if (!step || !pairs) break;
    win_rates[step] = await winRateOf(context, { name: `${id}-step${step}`, folder: job.output, rival, pairs });
    writeJson(ratesFile, win_rates);
    await rm(job.output, { recursive: true });
  }
  const summary = readJson(join(job.output, 'report.json')) as TrainedModel['report'];
  for (const { step, ...metrics } of heldOutSteps(summary)) tensorBoard.log(id, step, metrics);
}
