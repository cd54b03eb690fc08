import { z } from 'zod';
import { servingSettings } from '../models/settings.js';
import { pythonSettings } from '../runtime/hosted-python.js';
import { name, type Sections, section } from '../settings/fields.js';
import type { GameConfig } from '../settings/game.js';
import type { StageContext } from '../stage/context.js';
import { agentSpec, samplingSettings } from './spec.js';

export const agentSections = {
  agents: section(z.record(name, agentSpec)),
  sampling: section(samplingSettings),
  serving: section(servingSettings),
  python: section(pythonSettings),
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
};

export type AgentConfig = GameConfig & Sections<typeof agentSections>;
export type AgentContext = StageContext<AgentConfig>;
