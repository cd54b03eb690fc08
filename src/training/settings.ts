import { mapValues } from 'es-toolkit';
import type { EvaluationConfig } from '../evaluation/settings.js';

import { type Sections, section } from '../settings/fields.js';
import type { StageContext } from '../stage/context.js';
import * as objectives from './objectives/index.js';
import { grpoSettings } from './online/settings.js';
import type { Objective } from './trainer-settings.js';

export type ObjectiveName = keyof typeof objectives;
export const OBJECTIVES: Record<ObjectiveName, Objective> = { ...objectives };
export const OBJECTIVE_NAMES = Object.keys(OBJECTIVES) as ObjectiveName[];

export const trainingSections = {
  ...(mapValues(OBJECTIVES, ({ settings }) => section(settings)) as unknown as {
    [Name in ObjectiveName]: (typeof objectives)[Name]['settings'];
  }),
  grpo: grpoSettings.nullable().default(null),
};

export type TrainingConfig = EvaluationConfig & Sections<typeof trainingSections>;
export type TrainingContext = StageContext<TrainingConfig>;
