import { mapValues } from 'es-toolkit';
import { z } from 'zod';
import { method, validate } from '../lib/validate.js';
import type { GamePlugin } from '../plugins/plugin.js';
import { loadOwnModule } from '../runtime/own-module.js';
import type { Source } from '../store/sources.js';
import { sourcesIn } from '../store/sources.js';

/** `revision` is a digest of the module and its imports, so that games played before an edit are not reused after it. */
type OwnGame = GamePlugin & { revision: string; sources: Source[] };

const word = z.string().regex(/^[a-z][\w-]*$/i, 'expected one word');
const gameShape = z.object({
  name: word,
  version: z.int().min(1),
  settings: z.object({ safeParse: method }),
  sides: z.array(word).min(1),
  scripts: z.array(word),
  describe: method,
  start: method,
});

/** Loads a module that exports a `Game` or a `GamePlugin`. */
export function loadOwnGame(path: string): OwnGame {
  const { exported, revision, files } = loadOwnModule(path);
  const isPlugin = 'game' in Object(exported);
  const shape = z.object({ default: isPlugin ? z.object({ game: gameShape }) : gameShape });
  validate(shape, { default: exported }, `${path}: its export`);
  const plugin = (isPlugin ? exported : { game: exported }) as GamePlugin;
  const sources = sourcesIn('game.module', files);
  // So that an edited rule labels stored games again.
  const ruleSets = mapValues(plugin.ruleSets ?? {}, (set) => ({
    variant: async () => revision.slice(0, 8),
    sources,
    ...set,
  }));
  return { ...plugin, ruleSets, revision, sources };
}
