import { type BaseMove, type Decision, type Match, randomMoveFor, startMatch } from '../games/game.js';
import { Random } from '../games/random.js';
import { CodeFailed } from '../lib/errors.js';
import type { GameConfig } from '../settings/game.js';
import { type Setup, setupFor } from './schedule.js';

type Chooser = (decision: Decision, random: Random, match: Match) => BaseMove | Promise<BaseMove>;

/** Plays a game that nobody pays for or stores, to learn something of the rules. */
export async function playAtRandom(
  { plugin }: GameConfig,
  { options, seed }: Pick<Setup, 'options' | 'seed'>,
  random: Random,
  choose: Chooser = randomMoveFor,
): Promise<Match> {
  const match = await startMatch(plugin.game, options, seed);
  while (!match.outcome) await advance(match, random, choose);
  return match;
}

async function advance(match: Match, random: Random, choose: Chooser = randomMoveFor): Promise<void> {
  await match.apply(await Promise.all(match.pending.map((decision) => choose(decision, random, match))));
}

/** An environment that fails in one sample game may still play others. */
export function unlessCodeFailed(error: unknown): undefined {
  if (!(error instanceof CodeFailed)) throw error;
}

const SAMPLE_STEPS = 12;

/** A game's first question and, if it has one, a later one of another kind. They show how it words all of them. */
export async function sampleDecisions(config: GameConfig): Promise<Decision[]> {
  const { options, seed } = setupFor(config, 'evaluation', 0);
  const start = () => startMatch(config.plugin.game, options, seed);
  const sample = async (): Promise<(Decision | undefined)[]> => {
    // From a match of its own, since a decision is not valid once its match has moved on.
    const [[first], match, random] = [(await start()).pending, await start(), new Random(seed)];
    for (let step = 0; step < SAMPLE_STEPS && match.pending[0]?.kind === first?.kind && !match.outcome; step++)
      await advance(match, random);
    return [first, match.pending[0]];
  };
  return ((await sample().catch(unlessCodeFailed)) ?? []).filter((decision) => decision !== undefined);
}
