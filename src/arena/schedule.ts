import type { ResolvedAgent } from '../agents/resolve.js';
import { Random } from '../games/random.js';
import { digest } from '../lib/digest.js';
import { type GameConfig, settingsOf } from '../settings/game.js';
import { TEST_SOURCES } from '../store/selection.js';
import { type Seating, seatAgents } from './seating.js';
import type { ArenaConfig } from './settings.js';

/** All that decides a game but its players. */
export interface Setup {
  options: unknown;
  seed: number;
  /** Tells apart the games of one task, whose answers are sampled differently. */
  rollout: number;
}

/** A game that is to be played. Its id follows from all that decides it, so it is never played twice. */
export interface ScheduledGame extends Setup {
  id: string;
  /** In seat order. */
  lineup: ResolvedAgent[];
}

export type Purpose = 'demonstration' | 'battle' | 'rollout' | 'validation' | 'evaluation' | 'promotion' | 'study';

/**
 * Tests draw held-out tasks and deal from odd seeds, and all else from even ones, so no model is tested on what it
 * trained on. Each rollout of a drawn task gets its own seed. In a game without `draw`, the seed is the task, and is shared.
 */
export function setupFor(config: GameConfig, purpose: Purpose, index: number, rollout = 0): Setup {
  const [game, settings, heldOut] = [config.plugin.game, settingsOf(config.game), TEST_SOURCES.includes(purpose)];
  const deal = new Random(config.seed, purpose, index, ...(game.draw && rollout > 0 ? [rollout] : []));
  return {
    options: game.draw?.(settings, { seed: config.seed, index, heldOut }) ?? settings,
    seed: 2 * deal.below(2 ** 47) + Number(heldOut),
    rollout,
  };
}

export function scheduleGame(
  { plugin }: ArenaConfig,
  setup: Setup,
  seating: Seating,
  players: ResolvedAgent[],
): ScheduledGame {
  const { options, seed, rollout } = setup;
  const { seats } = plugin.game.start(options, seed);
  const lineup = seatAgents(seating, seats, new Random(seed, 'seating'), plugin).map(
    (name) => players.find((player) => player.name === name) as ResolvedAgent,
  );
  const fingerprints = lineup.map(({ fingerprint }) => fingerprint);
  const id = digest(plugin.game.name, plugin.revision, options, seed, fingerprints, ...(rollout > 0 ? [rollout] : []));
  return { ...setup, id, lineup };
}
