import { statSync } from 'node:fs';
import { memoize } from 'es-toolkit';
import { createJiti } from 'jiti';
import { z } from 'zod';
import { digest } from '../digest.js';
import { InputError, messageOf } from '../errors.js';
import { readTextFile } from '../formats/text-file.js';
import { validate } from '../formats/validate.js';
import type { Game } from '../games/game.js';
import * as makto from '../index.js';

interface OwnGame {
  game: Game;
  /** A digest of the module, so that games played before an edit are not reused after it. */
  source: string;
}

const method = z.custom((value) => typeof value === 'function', 'expected a function');
const word = z.string().regex(/^[a-z][\w-]*$/i, 'expected one word');
const exported = z.object({
  default: z.object({
    name: word,
    version: z.int().min(1),
    settings: z.object({ safeParse: method }),
    sides: z.array(word).min(1),
    scripts: z.array(word),
    describe: method,
    start: method,
  }),
});

// The module's `makto` is this very one, so it runs from a folder in which nothing is installed.
const jiti = createJiti(import.meta.url, { virtualModules: { makto }, moduleCache: false, fsCache: false });

function load(path: string): OwnGame {
  const source = readTextFile(path, 10);
  let module: { default: Game };
  try {
    module = jiti.evalModule(source, { filename: path, forceTranspile: true }) as typeof module;
  } catch (error) {
    throw new InputError(`${path}: ${messageOf(error)}`);
  }
  validate(exported, module, `${path}: its export`);
  return { game: module.default, source: digest(source) };
}

/** Loads a TypeScript or JavaScript module, and again whenever it has been edited. */
export const loadOwnGame: (path: string) => OwnGame = memoize(load, {
  getCacheKey: (path) => `${path}@${statSync(path, { throwIfNoEntry: false })?.mtimeMs}`,
});
