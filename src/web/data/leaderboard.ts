import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import type { Generation } from '../../evaluation/promotion.js';
import { gamesToRate, standingsOf } from '../../evaluation/standings.js';
import { RATED } from '../../evaluation/win-rates.js';
import { namesIn } from '../../lib/folders.js';
import type { Workspace } from '../../store/workspace.js';

const name = z.string().max(200).optional();
export const leaderboardQuery = z.object({ game: name, board: name, anchor: name });

type Query = z.infer<typeof leaderboardQuery>;

export type Leaderboard = Awaited<ReturnType<typeof leaderboardOf>>;

/** Only games with several seats are rated, each on its own. The default is the most played. */
async function leaderboardOf(workspace: Workspace, { game: asked, board, anchor }: Query) {
  const played = await workspace.query<{ game: string; boards: string[] }>(
    `SELECT game, list(DISTINCT board ORDER BY board) AS boards FROM games
     WHERE ${RATED} AND game_id IN (SELECT game_id FROM seats WHERE seat = 2) GROUP BY game ORDER BY count(*) DESC, game`,
  );
  const { game, boards = [] } = played.find(({ game }) => game === asked) ?? played[0] ?? {};
  const standings = await standingsOf(
    workspace,
    await gamesToRate(workspace, { game, board: board || undefined }),
    anchor,
  );
  const generations = await workspace.query<Generation>('FROM generations');
  return { games: played.map(({ game }) => game), boards, ...standings, generations };
}

/** Rating many games takes a while, so the last result is given at once, and renewed if games have been stored since. */
export function leaderboards(workspace: Workspace): (query: Query) => Promise<Leaderboard> {
  const cache = new LRUCache<string, { parts: string; board: Promise<Leaderboard>; renewing?: boolean }>({ max: 32 });
  return (query) => {
    const key = JSON.stringify([query.game, query.board, query.anchor]);
    const parts = ['games', 'failed_games', 'generations', 'guesses']
      .flatMap((name) => namesIn(workspace.path(name)))
      .join();
    const last = cache.get(key);
    if (last && (last.parts === parts || last.renewing)) return last.board;

    const board = leaderboardOf(workspace, query);
    cache.set(key, { parts, board: last?.board ?? board, renewing: true });
    board.then(
      () => cache.set(key, { parts, board }),
      () => cache.delete(key),
    );
    return last?.board ?? board;
  };
}
