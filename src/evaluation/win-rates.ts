import { mostlyFallbacks } from '../arena/fallbacks.js';
import { type CountWithGaps, estimateWithGaps } from '../lib/intervals.js';
import { namedApart } from '../store/agent-names.js';
import { sqlString } from '../store/duckdb.js';
import { AMONG_GAMES } from '../store/games.js';
import { ALL_PEOPLE, IS_PERSON } from '../store/people.js';
import type { GameChoice } from '../store/selection.js';
import type { GameSource } from '../store/tables.js';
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

interface Games extends GameChoice {
  /** Within one run, a name is known to mean one agent. */
  oneRun?: boolean;
  /** Whether all people count as one agent. */
  peopleAsOne?: boolean;
}

/** A model in training changes from game to game. */
export const TRAINING_SOURCES: GameSource[] = ['rollout', 'validation'];
/** The games that promoted a model are biased in its favour. */
export const RATED = `source NOT IN (${[...TRAINING_SOURCES, 'promotion'].map(sqlString).join()})`;

/**
 * Runs a query in which `scored` holds the seats of the games, with a null `reward` where a game has no result.
 * Games that were dealt from one seed are one deal.
 */
async function overDeals<Result>(workspace: Workspace, games: Games, sql: string): Promise<Result[]> {
  const pooled = `(SELECT * REPLACE (if(person, '${ALL_PEOPLE}', agent) AS agent) FROM named)`;
  // As one JSON text, thousands of lists reach JavaScript several times sooner.
  const [all] = await workspace.query<{ rows: string | null }>(
    `WITH finished AS (SELECT game_id, board, source, winner, coalesce(seed::VARCHAR, game_id) AS deal FROM games WHERE ${AMONG_GAMES}),
          void AS (${mostlyFallbacks('game_id IN (SELECT game_id FROM finished)')}),
          handed_over AS (SELECT game_id, seat, 'stand-in (' || min(stand_in) || ')' AS stand_in FROM turns WHERE game_id IN (SELECT game_id FROM finished WHERE source = 'study')
                          GROUP BY game_id, seat HAVING 2 * count(turns.stand_in) > count(*)),
          seated AS (
            SELECT game_id, board, source, deal, if(game_id IN (FROM void), NULL, winner) AS winner, seat, side, role,
                   coalesce(stand_in, agent) AS agent, if(stand_in IS NULL, agent_id, NULL) AS agent_id,
                   ${IS_PERSON} AND stand_in IS NULL AS person
            FROM seats JOIN finished USING (game_id) LEFT JOIN handed_over USING (game_id, seat)
            UNION ALL BY NAME
            SELECT game_id, board, source, seed::VARCHAR AS deal, unnest(lineup, recursive := true)
            FROM (SELECT DISTINCT ON (game_id) * FROM failed_games WHERE game_id IN (SELECT unnest($failed)))),
          named AS (SELECT * REPLACE (coalesce(bool_or(person) OVER (PARTITION BY agent), false) AS person)
                    FROM ${games.oneRun ? 'seated' : namedApart('seated')}),
          scored AS (SELECT *, ${SCORE} AS reward FROM ${games.peopleAsOne ? pooled : 'named'})
     SELECT to_json(list(found ORDER BY place)) AS rows FROM (SELECT found, row_number() OVER () AS place FROM (${sql}) found)`,
    { games: games.games, failed: games.failed },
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

const SEATS_FOR = { side: 'scored', role: 'scored', board: ONE_SIDED, opponent: HEAD_TO_HEAD, person: 'scored' };

/**
 * An agent counts a game once, however many seats it had, but by `person`, where models share a table with people,
 * each seat counts. One that has no game with a result has no rate.
 */
export async function winRates<By extends keyof typeof SEATS_FOR = never>(
  workspace: Workspace,
  games: Games,
  by?: By,
): Promise<(WinRate & Record<By, string>)[]> {
  const keys = by ? `agent, ${by}` : 'agent';
  const rows = await overDeals<WinRate & Record<By, string> & { deals: CountWithGaps[] }>(
    workspace,
    games,
    `WITH plays AS (SELECT DISTINCT game_id, deal, reward, side AS played, ${by === 'opponent' ? 'weight' : '1 AS weight'}, ${keys}${by === 'person' ? ', seat' : ''}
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
