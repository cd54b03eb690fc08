import { range } from 'es-toolkit';
import { playAtRandom } from '../arena/random-play.js';
import { setupFor } from '../arena/schedule.js';
import type { LoadedConfig } from '../config/schema.js';
import { Random } from '../games/random.js';
import { CodeFailed, InputError } from '../lib/errors.js';
import type { Installer } from '../runtime/install.js';

const TRIALS = 3;

/** Installs a game that needs it, and plays it at random until one game ends. Returns why the others failed. */
export async function tryGame(config: LoadedConfig, installer: Installer): Promise<string[]> {
  if (!config.plugin.install) return [];
  await config.plugin.install(installer);
  const failures: string[] = [];
  for (const index of range(TRIALS)) {
    try {
      await playAtRandom(config, setupFor(config, 'evaluation', index), new Random(index));
      return failures;
    } catch (error) {
      if (!(error instanceof CodeFailed)) throw error;
      failures.push(error.message);
    }
  }
  const hint = config.game.module
    ? '\nA random player needs info["legal_actions"] or sample_random_action() to make legal moves.'
    : '';
  throw new InputError(`${TRIALS} trial games of random players all failed. The first: ${failures[0]}${hint}`);
}
