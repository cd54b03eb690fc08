import { z } from 'zod';
import { name } from '../settings/fields.js';
import { usualPlayers } from './textarena-players.js';

export const environmentSettings = z.strictObject({
  textarena: name.optional(),
  gem: name.optional(),
  players: z.int().min(1).max(64).optional(),
  /** For the environment's constructor. */
  arguments: z.record(z.string(), z.json()).default({}),
  network: z.boolean().default(false),
});
export type EnvironmentSettings = z.infer<typeof environmentSettings>;

/** Which environment a Python process hosts. `name` is its id in a library, or the path of a user's module. */
export interface Setup extends Pick<EnvironmentSettings, 'arguments' | 'network'> {
  library: 'textarena' | 'gem' | 'module';
  name: string;
  players: number;
}

export function setupOf({ textarena, gem, players, ...rest }: EnvironmentSettings, module?: string): Setup {
  if (textarena) return { library: 'textarena', name: textarena, players: players ?? usualPlayers(textarena), ...rest };
  return { library: gem ? 'gem' : 'module', name: (gem ?? module) as string, players: players ?? 1, ...rest };
}
