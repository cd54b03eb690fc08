import { mostlyFallbacks } from '../arena/fallbacks.js';
import { type CountWithGaps, estimateWithGaps } from '../lib/intervals.js';
import { namedApart } from '../store/agent-names.js';
import { AMONG_GAMES } from '../store/games.js';
import type { GameChoice } from '../store/selection.js';
import type { Workspace } from '../store/workspace.js';
import { SCORE } from './measures.js';
import { type Ratings, type Result, rate } from './ratings.js';

export interface WinRate {
  agent: string;
  games: number;
  wins: number;
  draws: number;
  /** Further games, which failed or were played mostly by fallback moves. The interval allows for any result of theirs. */
  no_result: number;
  /** Those that it played on. */
  sides: string[];
  /** A draw counts half. */
  win_rate: number;
  win_rate_low: number;
  win_rate_high: number;
}

/** Some games by their ids, or those of a game or board. Within one run, a name is known to mean one agent. */
type Games = (GameChoice & { oneRun?: boolean }) | { game?: string; board?: string };

/** A model in training changes from game to game, and the games that promoted a model are biased in its favour. */
export const RATED = "source NOT IN ('rollout', 'validation', 'promotion')";

/**
 * Runs a query in which `scored` holds the seats of the games, with a null `reward` where a game has no result.
 * Games that were dealt from one seed are one deal.
 */
async function overDeals<Result>(workspace: Workspace, games: Games, sql: string): Promise<Result[]> {
  const ofGame = `$game IN (game, '') AND $board IN (board, '') AND ${RATED}`;
  const [finished, failed] =
    'games' in games
      ? [AMONG_GAMES, 'game_id IN (SELECT unnest($failed))']
      : [ofGame, `${ofGame} AND game_id NOT IN (SELECT game_id FROM games)`];
  // As one JSON text, thousands of lists reach JavaScript several times sooner.
  const [all] = await workspace.query<{ rows: string | null }>(
    `WITH finished AS (SELECT game_id, board, source, winner, coalesce(seed::VARCHAR, game_id) AS deal FROM games WHERE ${finished}),
          void AS (${mostlyFallbacks('game_id IN (SELECT game_id FROM finished)')}),
          seated AS (
            SELECT game_id, board, source, deal, if(game_id IN (FROM void), NULL, winner) AS winner, side, role, agent, agent_id
            FROM seats JOIN finished USING (game_id)
            UNION ALL BY NAME
            SELECT game_id, board, source, seed::VARCHAR AS deal, unnest(lineup, recursive := true)
            FROM (SELECT DISTINCT ON (game_id) * FROM failed_games WHERE ${failed})),
          scored AS (SELECT *, ${SCORE} AS reward FROM ${'oneRun' in games ? 'seated' : namedApart('seated')})
     SELECT to_json(list(found ORDER BY place)) AS rows FROM (SELECT found, row_number() OVER () AS place FROM (${sql}) found)`,
    'games' in games ? { ...games } : { game: games.game ?? '', board: games.board ?? '' },
  );
  return JSON.parse(all?.rows ?? '[]');
}

const OF_MANY_SIDES = '(SELECT game_id FROM scored GROUP BY game_id HAVING count(DISTINCT side) > 2)';
/** Side `a` against side `b`. Among several sides, two that both won, or both lost, drew with each other. */
const PAIR_SCORE = '(1 + a.reward - b.reward) / 2';

/**
 * Each side's agent, in the games where one agent met another. The sides weigh the same, or an agent who was
 * mostly dealt the stronger one would look the better.
 */
const HEAD_TO_HEAD = `(
  WITH teams AS (SELECT game_id, deal, side, reward, min(agent) AS agent FROM scored GROUP BY ALL HAVING min(agent) = max(agent)),
       met AS (SELECT a.* REPLACE (if(a.game_id IN ${OF_MANY_SIDES}, ${PAIR_SCORE}, a.reward) AS reward), b.agent AS opponent
               FROM teams a JOIN teams b ON a.game_id = b.game_id AND a.agent <> b.agent)
  SELECT *, count(*) OVER pairing / count(DISTINCT side) OVER pairing / count(*) OVER (PARTITION BY agent, opponent, side) AS weight
  FROM met WINDOW pairing AS (PARTITION BY agent, opponent))`;

/** The seats of agents who were on one side only. Against itself an agent wins half, which says nothing. */
const ONE_SIDED = '(FROM scored QUALIFY count(DISTINCT side) OVER (PARTITION BY game_id, agent) = 1)';

const SEATS_FOR = { side: 'scored', role: 'scored', board: ONE_SIDED, opponent: HEAD_TO_HEAD };

/** An agent counts a game once, however many seats it had. One that has no game with a result has no rate. */
export async function winRates<By extends keyof typeof SEATS_FOR = never>(
  workspace: Workspace,
  games: Games,
  by?: By,
): Promise<(WinRate & Record<By, string>)[]> {
  const keys = by ? `agent, ${by}` : 'agent';
  const rows = await overDeals<WinRate & Record<By, string> & { deals: CountWithGaps[] }>(
    workspace,
    games,
    `WITH plays AS (SELECT DISTINCT game_id, deal, reward, side AS played, ${by === 'opponent' ? 'weight' : '1 AS weight'}, ${keys}
                       FROM ${by ? SEATS_FOR[by] : ONE_SIDED}),
          deals AS (SELECT ${keys}, deal, count(reward) AS decided, count(*) - count(reward) AS no_result, list(played) AS sides,
                           [coalesce(sum(weight * reward), 0), sum(weight * (reward IS NOT NULL)::INT), sum(weight * (reward IS NULL)::INT)] AS counts,
                           count(*) FILTER (reward = 1) AS wins, count(*) FILTER (reward = 0.5) AS draws
                    FROM plays GROUP BY ALL)
     SELECT ${keys}, sum(decided) AS games, sum(wins) AS wins, sum(draws) AS draws, sum(no_result) AS no_result,
            list_sort(list_distinct(flatten(list(sides)))) AS sides, list(counts ORDER BY deal) AS deals
     FROM deals GROUP BY ALL HAVING sum(decided) > 0 ORDER BY ${keys}`,
  );
  return rows.map(({ deals, ...row }) => {
    const { value, value_low, value_high } = estimateWithGaps(deals);
    return { ...row, win_rate: value, win_rate_low: value_low, win_rate_high: value_high } as WinRate &
      Record<By, string>;
  });
}

/** Each two sides of a game are one contest. The advantages are those of the side that is first in the alphabet. */
export async function ratingsOf(workspace: Workspace, games: Games, anchor?: string): Promise<Ratings> {
  const results = await overDeals<Result>(
    workspace,
    games,
    `WITH teams AS (SELECT game_id, deal, board, side, list(agent) AS agents, max(reward) AS reward FROM scored
                    WHERE winner IS DISTINCT FROM 'nobody' AND ${RATED} GROUP BY ALL)
     SELECT a.deal, if(game_id IN ${OF_MANY_SIDES}, a.board || ', ' || a.side || ' against ' || b.side, a.board) AS board,
            a.side, a.agents AS home, b.agents AS away, ${PAIR_SCORE} AS score
     FROM teams a JOIN teams b USING (game_id)
     WHERE a.side < b.side AND len(list_distinct(a.agents || b.agents)) > 1 ORDER BY game_id, a.side, b.side`,
  );
  return rate(results, anchor);
}
