import { meanBy, range } from 'es-toolkit';
import { type ResolvedAgent, resolveAgent } from '../agents/resolve.js';
import { playSchedule } from '../arena/batch.js';
import { mostlyFallbacksAmong } from '../arena/fallbacks.js';
import { scheduleGame, setupFor } from '../arena/schedule.js';
import { bySide } from '../arena/seating.js';
import { scoreOf } from '../evaluation/measures.js';
import { digest } from '../lib/digest.js';
import { percent } from '../lib/figures.js';
import { AMONG_GAMES, costOfGames } from '../store/games.js';
import type { TrainingContext } from './settings.js';

interface Checkpoint {
  name: string;
  folder: string;
  /** The model that it plays against. */
  rival: string;
  pairs: number;
}

/** A checkpoint's win rate from every side of some deals, which are the same for each checkpoint of a training. */
export async function winRateOf(context: TrainingContext, { name, folder, rival, pairs }: Checkpoint): Promise<number> {
  const { config, workspace, report } = context;
  const { sides } = config.plugin.game;
  const [found, opponent] = [await resolveAgent(context, folder), await resolveAgent(context, rival)];
  const model = found.model && { ...found.model, name };
  const player: ResolvedAgent = { ...found, name, model, fingerprint: digest(name, found.fingerprint) };
  const schedule = range(pairs).flatMap((index) => {
    // The tasks are training ones, since the held-out ones are the final evaluation's.
    const setup = { ...setupFor(config, 'validation', index), options: setupFor(config, 'rollout', index).options };
    return sides.map((side) => {
      const teams = Object.fromEntries(sides.map((each) => [each, each === side ? name : opponent.name]));
      return { ...scheduleGame(config, setup, bySide(teams), [player, opponent]), side };
    });
  });
  const { gameIds: games } = await playSchedule(context, schedule, {
    source: 'validation',
    concurrency: config.evaluation.concurrency,
  });
  const fallbackGames = await mostlyFallbacksAmong(workspace, games);
  const results = await workspace.query<{ game_id: string; winner: string }>(
    `SELECT game_id, winner FROM games WHERE ${AMONG_GAMES}`,
    { games },
  );
  const winners = new Map(
    results.filter(({ game_id }) => !fallbackGames.has(game_id)).map(({ game_id, winner }) => [game_id, winner]),
  );
  // A game with no result counts as lost, so that it can never help a checkpoint to be chosen.
  const rate = meanBy(schedule, ({ id, side }) => scoreOf(winners.get(id) ?? 'nobody', side));
  report.note(`${name} won ${percent(rate)} of ${schedule.length} validation games.`);
  return rate;
}

export async function reportValidationCost({ workspace, report }: TrainingContext, model: string): Promise<void> {
  const games = await workspace.values(
    "SELECT DISTINCT game_id FROM seats WHERE starts_with(agent, $model || '-step')",
    { model },
  );
  report.cost(model, await costOfGames(workspace, games));
}
