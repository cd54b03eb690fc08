import { z } from 'zod';
import { agentSections } from '../agents/settings.js';
import { arenaSections } from '../arena/settings.js';
import { datasetSections } from '../datasets/settings.js';
import { evaluationSections } from '../evaluation/settings.js';
import { labelSections } from '../labels/settings.js';
import { name, section, seed } from '../settings/fields.js';
import { studySections } from '../studies/settings.js';
import { trainingSections } from '../training/settings.js';
import type { LoadedPlugin } from './plugins.js';
import { gameSection, pluginOf } from './plugins.js';
import { sweepSettings } from './sweep.js';

const queue = z
  .string()
  .regex(/^\w[\w.-]{0,99}$/, 'expected the name of a task queue')
  .nullable()
  .default(null);
/** Each stage's settings, side by side. `configSchema` also checks that they agree. */
export const configFields = z.strictObject({
  seed: seed.default(0),
  game: section(gameSection),
  task_queues: section(z.strictObject({ training: queue, serving: queue })),
  check_fit: z.boolean().optional(),
  records: z.array(name).default([]),
  ...agentSections,
  ...arenaSections,
  ...labelSections,
  ...datasetSections,
  ...trainingSections,
  ...evaluationSections,
  ...studySections,
  sweep: sweepSettings.optional(),
  trackers: z
    .strictObject({
      wandb: section(z.strictObject({ project: name.default('makto') })),
      mlflow: section(z.strictObject({ experiment: name.default('makto') })),
    })
    .partial()
    .optional(),
});

/** Plain JSON, as a run stores it. */
export type Config = z.infer<typeof configFields>;

export type LoadedConfig = Config & { plugin: LoadedPlugin };

/** A config as the stages take it. */
export const withPlugin = (config: Config): LoadedConfig => ({
  ...config,
  plugin: pluginOf(config.game, config.python),
});
