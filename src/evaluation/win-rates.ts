import { AMONG_GAMES } from '../store/games.js';
import type { Workspace } from '../store/workspace.js';
import { type Count, estimate } from './intervals.js';
import { type Ratings, type Result, rate } from './ratings.js';

export interface WinRate {
  agent: string;
  games: number;
  wins: number;
  draws: number;
  /** Those that it played on. */
  sides: string[];
  /** A draw counts half. */
  win_rate: number;
  win_rate_low: number;
  win_rate_high: number;
}

/** Some games by their ids, or those of a game or board. */
type Games = string[] | { game?: string; board?: string };

/** A model in training changes from game to game, so its games rate nobody. */
export const RATED = "source NOT IN ('rollout', 'validation')";

/** Runs a query in which `chosen` holds the games. Those dealt from one seed, and a record with its translation, are one deal. */
async function overDeals<Result>(workspace: Workspace, games: Games, sql: string): Promise<Result[]> {
  const condition = Array.isArray(games) ? AMONG_GAMES : `$game IN (game, '') AND $board IN (board, '') AND ${RATED}`;
  // As one JSON text, thousands of lists reach JavaScript several times sooner.
  const [all] = await workspace.query<{ rows: string | null }>(
    `WITH chosen AS (SELECT game_id, board, winner, coalesce(seed::VARCHAR, origin, game_id) AS deal FROM games WHERE ${condition}),
          scored AS (SELECT game_id, side, role, agent, if(winner = 'draw', 0.5, won::INT)::DOUBLE AS reward FROM seats JOIN chosen USING (game_id))
     SELECT to_json(list(found ORDER BY place)) AS rows FROM (SELECT found, row_number() OVER () AS place FROM (${sql}) found)`,
    Array.isArray(games) ? { games } : { game: games.game ?? '', board: games.board ?? '' },
  );
  return JSON.parse(all?.rows ?? '[]');
}

/**
 * Each side's agent, in the games where one agent met another. The sides weigh the same, or an agent who was
 * mostly dealt the stronger one would look the better.
 */
const HEAD_TO_HEAD = `(
  WITH teams AS (SELECT game_id, side, reward, min(agent) AS agent FROM scored GROUP BY ALL HAVING min(agent) = max(agent)),
       met AS (SELECT a.*, b.agent AS opponent FROM teams a JOIN teams b ON a.game_id = b.game_id AND a.agent <> b.agent)
  SELECT *, count(*) OVER pairing / count(DISTINCT side) OVER pairing / count(*) OVER (PARTITION BY agent, opponent, side) AS weight
  FROM met WINDOW pairing AS (PARTITION BY agent, opponent))`;

/** The seats of agents who were on one side only. Against itself an agent wins half, which says nothing. */
const ONE_SIDED = '(FROM scored QUALIFY count(DISTINCT side) OVER (PARTITION BY game_id, agent) = 1)';

const SEATS_FOR = { side: 'scored', role: 'scored', board: ONE_SIDED, opponent: HEAD_TO_HEAD };

/** An agent counts a game once, however many seats it had. */
export async function winRates<By extends keyof typeof SEATS_FOR = never>(
  workspace: Workspace,
  games: Games,
  by?: By,
): Promise<(WinRate & Record<By, string>)[]> {
  const keys = by ? `agent, ${by}` : 'agent';
  const rows = await overDeals<WinRate & Record<By, string> & { deals: Count[] }>(
    workspace,
    games,
    `WITH showings AS (SELECT DISTINCT game_id, deal, reward, side AS played, ${by === 'opponent' ? 'weight' : '1 AS weight'}, ${keys}
                       FROM ${by ? SEATS_FOR[by] : ONE_SIDED} JOIN chosen USING (game_id)),
          deals AS (SELECT ${keys}, deal, count(*) AS games, list(played) AS sides, sum(weight * reward) AS score, sum(weight) AS chances,
                           count(*) FILTER (reward = 1) AS wins, count(*) FILTER (reward = 0.5) AS draws
                    FROM showings GROUP BY ALL)
     SELECT ${keys}, sum(games) AS games, sum(wins) AS wins, sum(draws) AS draws, 
            list_sort(list_distinct(flatten(list(sides)))) AS sides, list([score, chances] ORDER BY deal) AS deals
     FROM deals GROUP BY ALL ORDER BY ${keys}`,
  );
  return rows.map(({ deals, ...row }) => {
    const { value, value_low, value_high } = estimate(deals);
    return { ...row, win_rate: value, win_rate_low: value_low, win_rate_high: value_high } as WinRate &
      Record<By, string>;
  });
}

/** The advantages are those of the side that is first in the alphabet. */
export async function ratingsOf(workspace: Workspace, games: Games, anchor?: string): Promise<Ratings> {
  const results = await overDeals<Result>(
    workspace,
    games,
    `SELECT deal, board, min(side) AS side, list(agent) FILTER (at_home) AS home, list(agent) FILTER (NOT at_home) AS away,
            max(reward) FILTER (at_home) AS score
     FROM (SELECT *, side = min(side) OVER (PARTITION BY game_id) AS at_home FROM scored) JOIN chosen USING (game_id)
     WHERE winner <> 'nobody' GROUP BY game_id, deal, board HAVING min(agent) <> max(agent) AND min(side) <> max(side) ORDER BY game_id`,
  );
  return rate(results, anchor);
}
