import { omit } from 'es-toolkit';
import { z } from 'zod';
import { InputError } from '../errors.js';
import { chosenBy } from '../formats/validate.js';
import type { Game } from '../games/game.js';
import { puzzles } from '../games/puzzles/index.js';
import { spy } from '../games/spy/index.js';
import { werewolf } from '../games/werewolf/index.js';
import type { WerewolfSettings } from '../games/werewolf/options.js';
import { loadOwnGame } from './own-game.js';

export const BUILT_IN_GAMES: Game[] = [werewolf, spy, puzzles];

/** A config's `game` section: which game, and that game's own settings. */
export interface GameSection {
  name: string;
  /** The file of a user's own game. */
  module?: string;
  [setting: string]: unknown;
}

export function gameOf({ name, module }: GameSection): Game {
  return module ? loadOwnGame(module).game : (BUILT_IN_GAMES.find((game) => game.name === name) as Game);
}

/** Changes whenever the same options, seed and answers may give another game. */
export const editionOf = (section: GameSection): number | string =>
  section.module ? loadOwnGame(section.module).source : gameOf(section).version;

export const settingsOf = (section: GameSection): unknown => omit(section, ['module']);

export const isWerewolf = (section: GameSection): section is WerewolfSettings => section.name === werewolf.name;

export function requireWerewolf(section: GameSection, what: string): WerewolfSettings {
  if (!isWerewolf(section)) throw new InputError(`${what} is for Werewolf only, and game.name is ${section.name}`);
  return section;
}

const NAMES = BUILT_IN_GAMES.map(({ name }) => name);
const choice = z.looseObject({
  name: z.string().optional(),
  module: z.string().min(1).optional(),
});

export const gameSection = choice.pipe(
  chosenBy<GameSection>(({ name = werewolf.name, module }) => {
    const game = module ? loadOwnGame(module as string).game : BUILT_IN_GAMES.find((game) => game.name === name);
    if (!game) return z.looseObject({ name: z.enum(NAMES, `expected ${NAMES.join(', ')}, or a module of your own`) });
    if (module && NAMES.includes(game.name))
      throw new InputError(`${module}: the name "${game.name}" is that of a built-in game: choose another`);
    return z
      .preprocess((section) => omit(section as GameSection, ['name', 'module']), game.settings)
      .transform((settings) => ({ name: game.name, ...(module ? { module } : {}), ...(settings as object) }));
  }),
);
