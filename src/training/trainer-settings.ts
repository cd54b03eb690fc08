// The settings that every objective has. docs/training.md explains each.

import { z } from 'zod';
import type { DatasetKind } from '../datasets/dataset.js';
import { gpus } from '../settings/fields.js';

const count = z.int().min(1);

export const trainerFields = {
  epochs: z.number().gt(0).default(1),
  max_steps: count.nullable().default(null),
  batch_size: count.default(32),
  learning_rate: z.number().gt(0).max(1).optional(),
  schedule: z.enum(['cosine', 'linear', 'constant']).default('cosine'),
  warmup_ratio: z.number().min(0).max(1).default(0.05),
  warmup_steps: z.int().min(0).nullable().default(null),
  weight_decay: z.number().min(0).default(0),
  max_grad_norm: z.number().gt(0).default(1),
  max_length: count.nullable().default(null),
  lora: z
    .strictObject({ rank: count.max(512).default(16), alpha: z.number().gt(0).default(32) })
    .nullable()
    .default(null),
  quantization: z.enum(['nf4']).nullable().optional(),
  optimizer: z.enum(['adamw', 'adamw_8bit']).optional(),
  games_per_batch: count.default(4),
  max_held_out_rows: count.nullable().default(null),
  validate_every: count.optional(),
  keep_best: z.boolean().optional(),
  patience: count.optional(),
  validation_share: z.number().gt(0).max(0.5).optional(),
  validation_pairs: count.max(10_000).optional(),
  extend: z.string().min(1).optional(),
  device: z.enum(['auto', 'cpu', 'cuda']).default('auto'),
  precision: z.enum(['auto', 'bf16', 'fp32']).default('auto'),
  sharding: z.enum(['none', 'fsdp']).default('none'),
  memory_gib: z.number().gt(0).nullable().default(null),
  checkpoint_every_s: z.number().min(0).default(600),
  gpus: gpus.default(null),
  processes: count.nullable().default(null),
  machines: count.max(256).optional(),
  torchrun_args: z.array(z.string()).default([]),
};

/** Settings for starting the trainer, which itself never sees them. */
export const LAUNCH = ['gpus', 'processes', 'machines', 'torchrun_args'] as const;
/** Settings that have sections of their own in a job file. */
export const BESIDE_SETTINGS = [
  'validate_every',
  'keep_best',
  'patience',
  'validation_share',
  'validation_pairs',
  'extend',
] as const;
/** Settings that decide how the work is done, not what comes of it. */
export const OPERATIONAL = ['sharding', 'memory_gib', 'checkpoint_every_s', ...LAUNCH] as const;

/** The default learning rate is filled in when a config is loaded, so a run, a model's id and its manifest all hold the number. */
export const withLearningRate =
  (defaults: { full: number; lora: number }) =>
  <Settings extends { learning_rate?: number; lora: object | null }>(settings: Settings) => ({
    ...settings,
    learning_rate: settings.learning_rate ?? defaults[settings.lora ? 'lora' : 'full'],
  });

/** A model with random weights, and a tokenizer learnt from the SFT rows. */
export const scratchModel = z
  .strictObject({ layers: count, width: count, heads: count, feed_forward: count, vocabulary: z.int().min(300) })
  .refine(({ width, heads }) => width % (2 * heads) === 0, {
    path: ['width'],
    message: 'must be a multiple of twice the heads',
  });
export type ScratchModel = z.infer<typeof scratchModel>;

/** An offline objective. The trainer has a module of the same name, which is given these settings. */
export interface Objective {
  /** The kind of dataset that it trains on. */
  rows: DatasetKind;
  /** Its section of a config. With a `base` there, it needs no `--base`. */
  settings: z.ZodType<z.infer<z.ZodObject<typeof trainerFields>> & { base?: string | ScratchModel }>;
}

export type TrainerSettings = z.infer<Objective['settings']>;
