import { appendFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { readJson, writeJson } from '../lib/json.js';
import type { TrainedModel } from '../models/ancestry.js';
import { placeTrainer } from '../models/placement.js';
import { holdGpus, visibleGpus } from '../runtime/gpus.js';
import type { StepMetrics } from '../runtime/native.js';
import { runTrainer } from './build.js';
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
  /** Whom its checkpoints play. */
  rival: string;
}

/** Runs the trainer to its end. For a checkpoint to play, the trainer exits, so that the servers can have its GPUs. */
export async function runOffline(
  context: TrainingContext,
  { id, folder, job, settings, rival }: OfflineJob,
): Promise<void> {
  const { workspace, report } = context;
  const { validate_every: every, keep_best, patience, validation_share: share, validation_pairs: pairs } = settings;
  const [jobFile, ratesFile] = [join(folder, 'job.json'), join(folder, 'win-rates.json')];
  const visible = await visibleGpus();
  const placed = placeTrainer(job.objective, settings, visible.length);
  await using tensorBoard = await openTensorBoard(context);
  const onStep = ({ step, ...metrics }: StepMetrics): void => {
    appendFileSync(liveMetricsFile(workspace, id), `${JSON.stringify({ step, ...metrics })}\n`);
    tensorBoard.log(id, step, metrics);
    report.metrics(job.objective, id, step, metrics);
  };
  const trainOn = async () => {
    await using _gpus = await holdGpus(context, visible, placed.gpus);
    return await runTrainer(context, jobFile, `train-${job.objective}`, { ...settings, ...placed }, onStep);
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
