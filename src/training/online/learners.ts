import { resolveAgent } from '../../agents/resolve.js';
import { trainedModels } from '../../models/ancestry.js';
import { settingsOf } from '../../settings/game.js';
import type { TrainingConfig, TrainingContext } from '../settings.js';

/** In place of a side, for the one learner that plays all of them. */
export const SELF_PLAY = 'self-play';

/** The sides that learn, each with a model of its own. */
export function learnerSides({ plugin, grpo }: TrainingConfig): string[] {
  if (grpo?.self_play) return [SELF_PLAY];
  const named = Object.keys(grpo?.learners ?? {});
  return named.length > 0 ? named : plugin.game.sides.slice(0, 1);
}

/** The only side that a learner is tested on, if it has just one. */
export const testedSide = (side: string | undefined): string | undefined => (side === SELF_PLAY ? undefined : side);

const USUAL_VALIDATION_TASKS = 128;

export const validationTasks = ({ game, plugin, grpo }: TrainingConfig): number =>
  grpo?.validation_tasks ?? plugin.game.heldOutTasks?.(settingsOf(game)) ?? USUAL_VALIDATION_TASKS;

/** The side that a model was trained on, as its manifest or else the config says. */
export async function trainedSide(context: TrainingContext, reference: string): Promise<string | undefined> {
  const { model } = await resolveAgent(context, reference);
  const trained = trainedModels(context.workspace).find(({ weights }) => weights === model?.checksum);
  return testedSide((trained?.settings as { side?: string } | undefined)?.side ?? learnerSides(context.config)[0]);
}
