import { z } from 'zod';
import type { AgentConfig } from '../agents/settings.js';
import { board, concurrency, gameCount, name, type Sections, section } from '../settings/fields.js';
import { EARLIER_CHAMPIONS } from '../settings/own-models.js';
import type { StageContext } from '../stage/context.js';
import { type SeatingHooks, seatingSettings } from './seating.js';

export const arenaSections = {
  demonstrations: z
    .strictObject({ agent: name, games: gameCount, concurrency, boards: z.array(board).min(1).optional() })
    .nullable()
    .default(null),
  battle: section(
    z.strictObject({
      games: gameCount.default(100),
      concurrency,
      seating: seatingSettings.default({ pool: { champion: 2, [EARLIER_CHAMPIONS]: 1 }, required: ['champion'] }),
    }),
  ),
};

export type ArenaConfig = AgentConfig & Sections<typeof arenaSections> & { plugin: SeatingHooks };
export type ArenaContext = StageContext<ArenaConfig>;
