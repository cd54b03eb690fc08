import { omit } from 'es-toolkit';
import type { Game } from '../games/game.js';
import type { Source } from '../store/sources.js';

/** A config's `game` section: which game, and that game's own settings. */
export interface GameSection {
  name: string;
  /** The file of a user's own game. */
  module?: string;
  [setting: string]: unknown;
}

/** What every stage knows of its run's game. Each stage adds its own settings, and what it asks of the plug-in. */
export interface GameConfig {
  seed: number;
  game: GameSection;
  plugin: {
    game: Game;
    /** Changes whenever the same options, seed and answers may give another game. */
    revision: number | string;
    /** The files of a user's own game. */
    sources?: Source[];
  };
}

export const settingsOf = (section: GameSection): unknown => omit(section, ['module']);

/** The same config on another board, if one is given. Loading a config has checked that the game takes it. */
export function onBoard<Config extends GameConfig>(config: Config, board: unknown): Config {
  if (board === undefined) return config;
  const settings = config.plugin.game.settings.parse({ ...omit(config.game, ['module']), board }) as object;
  return { ...config, game: { ...config.game, ...settings } };
}
