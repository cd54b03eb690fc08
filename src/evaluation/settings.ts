import { z } from 'zod';
import type { ArenaConfig } from '../arena/settings.js';
import { board, concurrency, gameCount, name, type Sections, section } from '../settings/fields.js';
import type { StageContext } from '../stage/context.js';
import type { MeasureHooks } from './measures.js';

export const evaluationSections = {
  generations: z.int().min(1).max(100_000).nullable().default(null),
  promotion: section(
    z.strictObject({
      max_pairs: gameCount.default(400),
      pairs_per_look: gameCount.default(40),
      give_up_below: z.number().min(0.5).max(1).default(0.55),
      champions_kept: z.int().min(1).max(32).default(3),
    }),
  ),
  evaluation: section(
    z.strictObject({
      pairs: gameCount.default(100),
      concurrency,
      board: board.optional(),
      mirror: z.boolean().default(false),
      offline: z.boolean().default(false),
      also: z
        .array(
          z.strictObject({
            candidate: name,
            baseline: name,
            pairs: gameCount.optional(),
            side: name.optional(),
            opponent: name.optional(),
          }),
        )
        .default([]),
    }),
  ),
};

export type EvaluationConfig = ArenaConfig & Sections<typeof evaluationSections> & { plugin: MeasureHooks };
export type EvaluationContext = StageContext<EvaluationConfig>;
