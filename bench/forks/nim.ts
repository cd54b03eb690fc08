// The example game of `makto init --game`, with players whose chances of winning can be computed.
import { memoize, sumBy } from 'es-toolkit';
import type { Agent } from '../../src/agents/agent.js';
import { Random } from '../../src/games/random.js';

/** With the chance `skill` it plays the winning move, if there is one. Otherwise it plays at random. */
export const playerOf = (skill: number): Agent => ({
  name: 'player',
  async answer(decision, { seed }) {
    const random = new Random(seed);
    const move = random.chance(skill) ? decision.scriptedMove('sensible', random) : decision.randomMove(random);
    return { status: 'answered', text: decision.write(move) };
  },
});

/** The chance that a player wins after leaving some stones to an equal one. */
export function valueOfLeaving(skill: number): (stones: number) => number {
  const leaving = memoize((stones: number): number => {
    if (stones === 0) return 1;
    const legal = [1, 2, 3].filter((take) => take <= stones);
    const atRandom = sumBy(legal, (take) => leaving(stones - take)) / legal.length;
    return 1 - (stones % 4 ? skill * leaving(stones - (stones % 4)) + (1 - skill) * atRandom : atRandom);
  });
  return leaving;
}
