import { difference } from 'es-toolkit';
import { AMONG_GAMES } from '../store/games.js';
import { type GameFilter, gamesToCount } from '../store/selection.js';
import type { GameSource } from '../store/tables.js';
import type { Workspace } from '../store/workspace.js';
import { peopleReportOf } from './people.js';
import { ratingsOf, TRAINING_SOURCES, winRates } from './win-rates.js';

/** Some stored games, and which of them say how strong an agent is. Naming a batch counts it whatever it was for. */
export async function gamesToRate(workspace: Workspace, filter: GameFilter) {
  const all = await gamesToCount(workspace, filter);
  const playedFor = (sources: GameSource[]): Promise<string[]> =>
    workspace.values(
      `SELECT game_id FROM (SELECT game_id, source FROM games UNION SELECT game_id, source FROM failed_games)
       WHERE ${AMONG_GAMES} AND list_contains($sources, source)`,
      { games: filter.batches ? [] : [...all.games, ...all.failed], sources },
    );
  const [promotions, training] = await Promise.all([playedFor(['promotion']), playedFor(TRAINING_SOURCES)]);
  const unrated = [...promotions, ...training];
  return {
    all,
    promotions,
    training,
    rated: { games: difference(all.games, unrated), failed: difference(all.failed, unrated) },
  };
}

/** Who is stronger than whom. `makto stats` and the leaderboard both show this. */
export async function standingsOf(
  workspace: Workspace,
  { rated }: Awaited<ReturnType<typeof gamesToRate>>,
  anchor?: string,
) {
  const [by_pairing, ratings, people] = await Promise.all([
    winRates(workspace, rated, 'opponent'),
    ratingsOf(workspace, rated, anchor),
    peopleReportOf(workspace, rated),
  ]);
  return { by_pairing, ratings, people };
}

export type Standings = Awaited<ReturnType<typeof standingsOf>>;
