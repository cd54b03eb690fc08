import { groupBy, sumBy } from 'es-toolkit';
import type { LoadedConfig } from '../config/schema.js';
import { parametersOf } from '../models/shape.js';
import { diskBytes } from '../training/footprint.js';
import { learnerSides } from '../training/online/learners.js';
import type { ForeseenModels } from './foreseen-models.js';
import type { Step } from './steps.js';

/** Of a nine-player game of Werewolf with speeches of a human's length. Other games take less. */
const BYTES_A_GAME = 25_000;

export interface PlannedDisk {
  stage: string;
  /** In the workspace: what it leaves, and the most that it takes on the way. */
  kept_bytes: number;
  peak_bytes: number;
  /** The part of `kept_bytes` that is certain. */
  model_bytes: number;
}

export function planDisk(config: LoadedConfig, steps: Step[], models: ForeseenModels): PlannedDisk[] {
  return Object.entries(groupBy(steps, ({ stage }) => stage)).flatMap(([stage, own]) => {
    const [step] = own as [Step];
    const settings = step.kind === 'training' ? config[step.objective] : stage === 'grpo' && config.grpo;
    const { shape } = models.trainedIn(config, step);
    const { kept, peak } = settings && shape ? diskBytes(shape, settings) : { kept: 0, peak: 0 };
    const atOnce = stage === 'grpo' ? learnerSides(config).length : 1;
    const games = BYTES_A_GAME * sumBy(own, (each) => (each.kind === 'games' ? each.games * each.times : 0));
    const model_bytes = atOnce * kept * step.times;
    const kept_bytes = games + model_bytes;
    return kept_bytes > 0 ? [{ stage, kept_bytes, model_bytes, peak_bytes: kept_bytes + atOnce * (peak - kept) }] : [];
  });
}

/** The most that the stages take at once. */
export const peakOf = (stages: PlannedDisk[]): number =>
  Math.max(
    0,
    ...stages.map(({ peak_bytes }, index) => peak_bytes + sumBy(stages.slice(0, index), (each) => each.kept_bytes)),
  );

/** Into Hugging Face's cache, if the weights are published in bf16. */
export const downloadBytes = ({ given }: ForeseenModels): number =>
  sumBy(given, ({ shape, isRemote }) => (isRemote && shape ? 2 * parametersOf(shape) : 0));
