import { z } from 'zod';
import { type Objective, trainerFields, withLearningRate } from '../trainer-settings.js';

export const dpo = {
  rows: 'dpo',
  settings: z
    .strictObject({
      ...trainerFields,
      beta: z.number().gt(0).default(0.1),
      sft_weight: z.number().min(0).default(0),
    })
    .transform(withLearningRate({ full: 1e-6, lora: 1e-5 })),
} satisfies Objective;
