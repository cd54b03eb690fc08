import { pick } from 'es-toolkit';
import { z } from 'zod';
import { serverSettings } from '../../models/settings.js';
import { gpus } from '../../settings/fields.js';
import { trainerFields, withLearningRate } from '../trainer-settings.js';

const count = z.int().min(1);

/** What may differ between the learners of an adversarial run. */
const learner = z.strictObject({ gpus: gpus.optional(), serving: serverSettings.optional() });

const optimiser = ['learning_rate', 'weight_decay', 'max_grad_norm', 'lora', 'optimizer', 'warmup_steps'] as const;
/** The trainer's settings that mean the same, and have the same defaults, as in offline training. */
export const AS_OFFLINE = [...optimiser, 'device', 'precision', 'sharding', 'memory_gib'] as const;

const ON_ONE_MACHINE = ['gpus', 'processes', 'torchrun_args'] as const;

const grpoFields = z.strictObject({
  base: z.string().min(1).nullable().default(null),
  learners: z
    .preprocess(
      (sides) => (Array.isArray(sides) ? Object.fromEntries(sides.map((side) => [side, {}])) : sides),
      z.record(z.string(), learner, 'expected a list of sides, such as [civilians]'),
    )
    .default({}),
  opponent: z.string().min(1).nullable().default(null),
  self_play: z.boolean().optional(),
  earlier_versions: z
    .strictObject({
      share: z.number().gt(0).max(1).default(0.25),
      every: count.default(10),
      kept: count.max(8).default(3),
    })
    .optional(),
  resample: z.int().min(0).max(16).optional(),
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
  ...pick(trainerFields, [...AS_OFFLINE, ...ON_ONE_MACHINE]),
  extend: trainerFields.extend,
  schedule: trainerFields.schedule.unwrap().default('constant'),
  warmup_ratio: trainerFields.warmup_ratio.unwrap().default(0),
});
export const grpoSettings = grpoFields.transform(withLearningRate({ full: 1e-6, lora: 1e-5 }));
export type GrpoSettings = z.infer<typeof grpoSettings>;

/** How many times an update replaces its groups that have no signal. */
export const resamplingRounds = ({ resample, self_play }: GrpoSettings): number => resample ?? (self_play ? 2 : 0);
