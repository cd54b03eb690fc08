import { z } from 'zod';
import { type Objective, trainerFields, withLearningRate } from '../trainer-settings.js';

/** Rejection-sampling fine-tuning is SFT on a model's own good turns. It has settings of its own, since a run does both. */
export const rft = {
  rows: 'sft',
  settings: z.strictObject(trainerFields).transform(withLearningRate({ full: 2e-5, lora: 2e-4 })),
} satisfies Objective;
