import { z } from 'zod';
import { EARLIER_CHAMPIONS } from '../agents/own-models.js';
import { agentSpec, samplingSettings } from '../agents/spec.js';
import { seatingSettings } from '../arena/seating.js';
import { balanceSettings } from '../datasets/balance.js';
import { SFT_KINDS } from '../datasets/dataset.js';
import { RULE_SET_NAMES } from '../labels/rule-sets.js';
import { FAULTS } from '../labels/verdict.js';
import { grpoSettings, ktoSettings, servingSettings, sftSettings } from '../models/settings.js';
import { gameSection } from './games.js';

const name = z.string().min(1);
const paths = z.array(name).default([]);
const queue = z
  .string()
  .regex(/^\w[\w.-]{0,99}$/, 'expected the name of a task queue')
  .nullable()
  .default(null);
const games = z.int().min(1).max(100_000);
const concurrency = z.int().min(1).max(4096).default(16);
const heldOut = (share: number) =>
  z
    .number()
    .min(0)
    .refine((size) => size < 1 || Number.isInteger(size), 'expected a share below 1, or a whole number of games')
    .default(share);
const TURN_KINDS = ['action', 'speech', 'vote'] as const;
/** A heading with nothing under it, or none at all, means the defaults. */
const section = <Schema extends z.ZodType>(schema: Schema) => z.preprocess((value) => value ?? {}, schema);

/** Each setting on its own. `checkConfig` sees that they agree. */
export const configFields = z.strictObject({
  seed: z
    .int()
    .min(0)
    .max(2 ** 31 - 1)
    .default(0),
  game: section(gameSection),
  agents: section(z.record(name, agentSpec)),
  sampling: section(samplingSettings),
  serving: section(servingSettings),
  task_queues: section(z.strictObject({ training: queue, serving: queue })),
  records: paths,
  demonstrations: z.strictObject({ agent: name, games, concurrency }).nullable().default(null),
  sft_dataset: section(
    z.strictObject({
      kinds: z
        .array(z.enum(SFT_KINDS))
        .min(1)
        .default([...SFT_KINDS]),
      languages: z
        .array(z.enum(['zh', 'en']))
        .min(1)
        .nullable()
        .default(null),
      winners_only: z.boolean().default(false),
      mix: paths,
      held_out: heldOut(0.1),
    }),
  ),
  sft: section(sftSettings),
  battle: section(
    z.strictObject({
      games: games.default(100),
      concurrency,
      seating: seatingSettings.default({ pool: { champion: 2, [EARLIER_CHAMPIONS]: 1 }, required: ['champion'] }),
    }),
  ),
  labels: section(
    z.strictObject({
      rules: z.enum(RULE_SET_NAMES).default('default'),
      counterfactual: section(
        z.strictObject({
          turns_per_game: z.int().min(1).default(2),
          kinds: z
            .array(z.enum(TURN_KINDS))
            .min(1)
            .default([...TURN_KINDS]),
          alternatives: z.int().min(1).max(64).default(3),
          rollouts: z.int().min(4).max(4096).default(16),
          rollout_agent: name.nullable().default(null),
          concurrency,
        }),
      ),
    }),
  ),
  verification: section(
    z.strictObject({
      judge: name.nullable().default(null),
      reject_on: z.array(z.enum(FAULTS)).default(['contradiction']),
      batch_size: z.int().min(1).max(64).default(1),
      concurrency,
    }),
  ),
  kto_dataset: section(
    z.strictObject({
      source: z.enum(['battles', 'records']).default('battles'),
      agents: z.array(name).min(1).nullable().default(null),
      balance: balanceSettings.default('original'),
      mix: paths,
      held_out: heldOut(0.15),
      shuffle_labels: z.boolean().default(false),
    }),
  ),
  kto: section(ktoSettings),
  grpo: grpoSettings.nullable().default(null),
  generations: z.int().min(1).max(100_000).nullable().default(null),
  promotion: section(
    z.strictObject({
      max_pairs: games.default(400),
      pairs_per_look: games.default(40),
      give_up_below: z.number().min(0.5).max(1).default(0.55),
      champions_kept: z.int().min(1).max(32).default(3),
    }),
  ),
  evaluation: section(
    z.strictObject({
      pairs: games.default(100),
      concurrency,
      mirror: z.boolean().default(false),
      offline: z.boolean().default(false),
      also: z
        .array(
          z.strictObject({
            candidate: name,
            baseline: name,
            pairs: games.optional(),
            side: name.optional(),
            opponent: name.optional(),
          }),
        )
        .default([]),
    }),
  ),
  use: section(
    z
      .strictObject({
        sft_dataset: name,
        sft_model: name,
        champion: name,
        earlier_champions: z.array(name).max(32),
        batch: name,
        kto_dataset: name,
        kto_model: name,
        grpo_model: name,
      })
      .partial(),
  ),
});

export type Config = z.infer<typeof configFields>;
