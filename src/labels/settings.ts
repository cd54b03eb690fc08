import { z } from 'zod';
import type { ArenaConfig } from '../arena/settings.js';
import { TURN_KINDS } from '../games/game.js';
import { concurrency, name, type Sections, section } from '../settings/fields.js';
import { ownText } from '../settings/own-text.js';
import { FAULTS } from './verdict.js';

export const labelSections = {
  labels: section(
    z.strictObject({
      rules: name.default('outcome'),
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
      rubric: ownText.optional(),
      reject_on: z.array(z.enum(FAULTS)).default(['contradiction']),
      batch_size: z.int().min(1).max(64).default(1),
      concurrency,
    }),
  ),
};

export type LabelConfig = ArenaConfig & Sections<typeof labelSections>;
