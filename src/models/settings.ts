import { pick } from 'es-toolkit';
import { z } from 'zod';

const count = z.int().min(1);

/** Positions among the visible GPUs, as in PyTorch's `cuda:N`. Null means all of them. */
const gpus = z
  .array(z.int().min(0).max(255), 'expected a list of GPU numbers, such as [0, 1]')
  .min(1)
  .refine((list) => new Set(list).size === list.length, 'a GPU is named twice')
  .nullable();

/** TRL's defaults, and for LoRA the tenfold that it advises. A test holds the trainer's own table to this one. */
const LEARNING_RATES = {
  sft: { full: 2e-5, lora: 2e-4 },
  kto: { full: 1e-6, lora: 1e-5 },
  grpo: { full: 1e-6, lora: 1e-5 },
};

/** The rate is settled as a config is loaded, so a run, a model's id and its manifest all hold the number. */
const withLearningRate =
  (objective: keyof typeof LEARNING_RATES) =>
  <Settings extends { learning_rate?: number; lora: object | null }>(settings: Settings) => ({
    ...settings,
    learning_rate: settings.learning_rate ?? LEARNING_RATES[objective][settings.lora ? 'lora' : 'full'],
  });

const training = {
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
  games_per_batch: count.default(4),
  max_held_out_rows: count.nullable().default(null),
  device: z.enum(['auto', 'cpu', 'cuda']).default('auto'),
  precision: z.enum(['auto', 'bf16', 'fp32']).default('auto'),
  sharding: z.enum(['none', 'fsdp']).default('none'),
  memory_gib: z.number().gt(0).nullable().default(null),
  checkpoint_every_s: z.number().min(0).default(600),
  gpus: gpus.default(null),
  processes: count.nullable().default(null),
  torchrun_args: z.array(z.string()).default([]),
};

/** Settings for starting the trainer, which itself never sees them. */
export const LAUNCH = ['gpus', 'processes', 'torchrun_args'] as const;
/** Settings that decide how the work is done, not what comes of it. */
export const OPERATIONAL = ['sharding', 'memory_gib', 'checkpoint_every_s', ...LAUNCH] as const;

/** A model with random weights, and a tokenizer learnt from the SFT rows. */
const scratchModel = z
  .strictObject({ layers: count, width: count, heads: count, feed_forward: count, vocabulary: z.int().min(300) })
  .refine(({ width, heads }) => width % (2 * heads) === 0, {
    path: ['width'],
    message: 'must be a multiple of twice the heads',
  });
export type ScratchModel = z.infer<typeof scratchModel>;

export const sftSettings = z
  .strictObject({
    base: z.union([z.string().min(1), scratchModel], 'expected a model, or the sizes of a new one').optional(),
    ...training,
  })
  .transform(withLearningRate('sft'));

const classWeight = z.number().gt(0).nullable().default(null);
export const ktoSettings = z
  .strictObject({
    ...training,
    beta: z.number().gt(0).default(0.1),
    desirable_weight: classWeight,
    undesirable_weight: classWeight,
    sft_weight: z.number().min(0).default(0),
  })
  .transform(withLearningRate('kto'));

const server = {
  engine: z.enum(['auto', 'vllm', 'cpu']),
  gpus,
  tensor_parallel: count,
  replicas: count.max(64),
  python: z.string().min(1).nullable(),
  vllm_args: z
    .array(z.union([z.string(), z.number(), z.boolean()]).transform(String))
    .refine(
      (args) => !args.some((arg) => /^(-tp|--tensor[-_]parallel[-_]size)\b/.test(arg)),
      'set tensor_parallel instead, so that the server is given enough GPUs',
    ),
  startup_timeout_s: z.number().gt(0),
};

/** One checkpoint's own settings, each of which replaces that of `serving`. */
export const serverSettings = z.strictObject(server).partial();

export const servingSettings = z.strictObject({
  engine: server.engine.default('auto'),
  gpus: server.gpus.default(null),
  tensor_parallel: server.tensor_parallel.default(1),
  replicas: server.replicas.default(1),
  python: server.python.default(null),
  vllm_args: server.vllm_args.default([]),
  startup_timeout_s: server.startup_timeout_s.default(1800),
});
export type ServingSettings = z.infer<typeof servingSettings>;

/** What may differ between the learners of an adversarial run. */
const learner = z.strictObject({ gpus: gpus.optional(), serving: serverSettings.optional() });

const optimiser = ['learning_rate', 'weight_decay', 'max_grad_norm', 'lora', 'warmup_steps'] as const;

const grpoFields = z.strictObject({
  base: z.string().min(1).nullable().default(null),
  learners: z
    .preprocess(
      (sides) => (Array.isArray(sides) ? Object.fromEntries(sides.map((side) => [side, {}])) : sides),
      z.record(z.string(), learner, 'expected a list of sides, such as [civilians]'),
    )
    .default({}),
  opponent: z.string().min(1).nullable().default(null),
  updates: count.max(100_000).default(100),
  tasks: count.max(4096).default(32),
  group_size: z.int().min(2, 'a group needs two episodes to compare').max(256).default(8),
  concurrency: count.max(4096).default(64),
  staleness: z.int().min(0).max(4).default(1),
  validate_every: count.nullable().default(10),
  validation_tasks: count.max(100_000).nullable().default(null),
  scale_rewards: z.enum(['group', 'batch', 'none']).default('group'),
  mask_truncated: z.boolean().default(false),
  loss_type: z.enum(['grpo', 'dapo', 'bnpo', 'dr_grpo']).default('dapo'),
  epsilon: z.number().gt(0).lt(1).default(0.2),
  epsilon_high: z.number().gt(0).nullable().default(null),
  beta: z.number().min(0).default(0),
  minibatches: count.default(1),
  iterations: count.default(1),
  ...pick(training, [...optimiser, 'device', 'precision', 'sharding', 'memory_gib', ...LAUNCH]),
  schedule: training.schedule.unwrap().default('constant'),
  warmup_ratio: training.warmup_ratio.unwrap().default(0),
});
export const grpoSettings = grpoFields.transform(withLearningRate('grpo'));
export type GrpoSettings = z.infer<typeof grpoSettings>;
