import { z } from 'zod';
import type { ArenaConfig } from '../arena/settings.js';
import type { MeasureHooks } from '../evaluation/measures.js';
import { gameCount, name, type Sections } from '../settings/fields.js';
import { ownText } from '../settings/own-text.js';
import type { StageContext } from '../stage/context.js';
import { ALL_PEOPLE, PEOPLE } from '../store/people.js';

const EXPECTED = 'expected a name of up to 40 letters, digits and spaces';

/** Two ways of typing one name must mean one person. */
export const personName = z
  .union([z.string(), z.int().transform(String)], EXPECTED)
  .transform((given) => given.normalize('NFKC').trim().replace(/\s+/g, ' '))
  .pipe(z.string().regex(/^[\p{L}\p{N}][\p{L}\p{M}\p{N} .'’_-]{0,39}$/u, EXPECTED))
  .refine((given) => ![PEOPLE, ALL_PEOPLE].includes(given), 'reports use this name: choose another');

export const studySections = {
  study: z
    .strictObject({
      people: z
        .array(personName)
        .min(1)
        .refine(
          (names) => new Set(names.map((each) => each.toLowerCase())).size === names.length,
          'someone is named twice',
        ),
      /** They take the other seats in turn. */
      models: z.array(name).min(1),
      games: gameCount.default(1),
      seating: z.enum(['mixed', 'teams']).default('mixed'),
      consent: ownText.optional(),
      turn_clock_s: z.number().min(1).optional(),
      stand_in: name.optional(),
      pace_s: z.number().min(0).default(10),
    })
    .optional(),
};

export type StudyConfig = ArenaConfig & Sections<typeof studySections> & { plugin: MeasureHooks };
export type Study = NonNullable<StudyConfig['study']>;
export type StudyContext = StageContext<StudyConfig>;

export const standInOf = ({ stand_in, models }: Study): string => stand_in ?? (models[0] as string);
