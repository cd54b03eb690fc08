import { z } from 'zod';
import type { LabelContext } from '../labels/context.js';
import { name, type Sections, section } from '../settings/fields.js';
import type { GameSection } from '../settings/game.js';
import type { StageContext } from '../stage/context.js';
import type { GameOutline, StoredTurn } from '../store/games.js';
import { type BalancePreset, balanceSettings } from './balance.js';
import { SFT_KINDS } from './dataset.js';
import type { Example } from './sft-rows.js';

const paths = z.array(name).default([]);
const heldOut = (share: number) =>
  z
    .number()
    .min(0)
    .refine((size) => size < 1 || Number.isInteger(size), 'expected a share below 1, or a whole number of games')
    .default(share);

/** The objectives that learn from labelled turns. */
export const PLAY_OBJECTIVES = ['kto', 'dpo', 'rft'] as const;
export type PlayObjective = (typeof PLAY_OBJECTIVES)[number];

export const datasetSections = {
  objective: z.enum(PLAY_OBJECTIVES).default('kto'),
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
      agents: z.array(name).min(1).optional(),
      winners_only: z.boolean().default(false),
      mix: paths,
      held_out: heldOut(0.1),
    }),
  ),
  kto_dataset: section(
    z.strictObject({
      source: z.enum(['battles', 'records', 'demonstrations']).default('battles'),
      agents: z.array(name).min(1).nullable().default(null),
      balance: balanceSettings.default('none'),
      mix: paths,
      held_out: heldOut(0.15),
      shuffle_labels: z.boolean().default(false),
    }),
  ),
};

export interface DatasetHooks {
  /** For a game that puts stored records into the config's own words. Without it, SFT rows keep their games' prompts. */
  sftWording?(settings: GameSection): {
    language: string;
    style: string;
    wordingOf(language: string): string;
    /** For a turn or a game that yields no example, gives the reason instead. */
    examplesFrom(game: GameOutline): (Example | string)[];
  };
  /** The turns of a human game whose stored answers hold what their player learnt only later. */
  turnsWithHindsight?(game: GameOutline): StoredTurn[];
  /** The first is the default of `kto_dataset.balance`. */
  balancePresets?: Record<string, BalancePreset>;
}

export type DatasetConfig = LabelContext['config'] & Sections<typeof datasetSections> & { plugin: DatasetHooks };
export type DatasetContext = StageContext<DatasetConfig>;
