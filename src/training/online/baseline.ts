import { setImmediate } from 'node:timers/promises';
import { mean, meanBy, range } from 'es-toolkit';
import { playAtRandom, unlessCodeFailed } from '../../arena/random-play.js';
import { setupFor } from '../../arena/schedule.js';
import { Random } from '../../games/random.js';
import type { GameConfig } from '../../settings/game.js';

const GAMES = 2000;
const GAMES_IN_ANOTHER_PROCESS = 200;

/** Each side's mean reward on the training tasks when everyone moves at random. */
export async function rewardsByChance(config: GameConfig, games = GAMES): Promise<Record<string, number>> {
  const game = config.plugin.game;
  const rewards = new Map<string, number[]>(game.sides.map((side) => [side, []]));
  for (const index of range(games)) {
    const setup = setupFor(config, 'rollout', index);
    const match = await playAtRandom(config, setup, new Random(setup.seed, 'chance')).catch(unlessCodeFailed);
    if (match?.begin && index >= GAMES_IN_ANOTHER_PROCESS) break;
    if (!match?.outcome) continue;
    const { outcome, seats } = match;
    for (const [side, list] of rewards) {
      const team = seats.filter((seat) => seat.side === side);
      if (team.length > 0) list.push(meanBy(team, ({ seat }) => outcome.rewards[seat - 1] as number));
    }
    // Yield to the event loop, or this loop would block the heartbeat.
    await setImmediate();
  }
  return Object.fromEntries([...rewards].map(([side, list]) => [side, mean(list)]));
}
