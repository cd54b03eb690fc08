import { gameOf, settingsOf } from '../config/games.js';
import type { Config } from '../config/schema.js';

/** The sides that learn, each with a model of its own. */
export function learnerSides({ game, grpo }: Pick<Config, 'game' | 'grpo'>): string[] {
  const named = Object.keys(grpo?.learners ?? {});
  return named.length > 0 ? named : gameOf(game).sides.slice(0, 1);
}

const USUAL_VALIDATION_TASKS = 128;

export const validationTasks = ({ game, grpo }: Pick<Config, 'game' | 'grpo'>): number =>
  grpo?.validation_tasks ?? gameOf(game).heldOutTasks?.(settingsOf(game)) ?? USUAL_VALIDATION_TASKS;
