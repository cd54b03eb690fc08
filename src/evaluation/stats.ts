import { difference, intersection, sumBy } from 'es-toolkit';
import { mostlyFallbacksAmong } from '../arena/fallbacks.js';
import { InputError } from '../lib/errors.js';
import { type Count, estimate, pooled, type Rate } from '../lib/intervals.js';
import { namedApart } from '../store/agent-names.js';
import { AMONG_GAMES, readGames, winnersOf } from '../store/games.js';
import { ALL_PEOPLE, isPerson } from '../store/people.js';
import type { GameChoice, GameFilter } from '../store/selection.js';
import type { Workspace } from '../store/workspace.js';
import { behavioursOf, type MeasureHooks } from './measures.js';
import { gamesToRate, type Standings, standingsOf } from './standings.js';
import { type WinRate, winRates } from './win-rates.js';

interface Usage {
  agent: string;
  turns: number;
  fallbacks: number;
  prompt_tokens: number | null;
  completion_tokens: number | null;
  dollars: number | null;
}

export type Behaviour = { agent: string; metric: string; chances: number } & Rate;

export interface Stats extends Standings {
  games: number;
  /** Further games, which did not finish. */
  failed: number;
  /** Of `games`, those in which some agent's moves were mostly fallbacks. Like those that failed, they have no result. */
  mostly_fallbacks: number;
  /** Of `games`, those that were played for a promotion and are left out of the win rates. */
  promotions: number;
  /** Of `games`, those of a model in training, which are left out of the win rates and the behaviour. */
  training: number;
  winners: Record<string, number>;
  by_agent: WinRate[];
  by_side: (WinRate & { side: string })[];
  by_role: (WinRate & { role: string })[];
  by_board: (WinRate & { board: string })[];
  behaviour: Behaviour[];
  usage: Usage[];
}

type PluginOf = (game: string) => MeasureHooks | undefined;

const WITH_SEATS = `WITH chosen AS (FROM seats WHERE ${AMONG_GAMES}), named AS ${namedApart('chosen')}`;

export async function statsOf(
  workspace: Workspace,
  pluginOf: PluginOf,
  filter: GameFilter = {},
  anchor?: string,
): Promise<Stats> {
  const chosen = await gamesToRate(workspace, filter);
  const { all, rated, promotions, training } = chosen;
  const { games, failed } = all;
  await refuseSeveralGames(workspace, all);
  const fallbackGames = await mostlyFallbacksAmong(workspace, games);
  return {
    games: games.length,
    failed: failed.length,
    mostly_fallbacks: fallbackGames.size,
    promotions: intersection(promotions, games).length,
    training: intersection(training, games).length,
    winners: await winnersOf(workspace, difference(games, [...fallbackGames])),
    by_agent: await winRates(workspace, rated),
    by_side: await winRates(workspace, rated, 'side'),
    by_role: await winRates(workspace, rated, 'role'),
    by_board: await winRates(workspace, rated, 'board'),
    ...(await standingsOf(workspace, chosen, anchor)),
    behaviour: await behaviourOf(workspace, difference(games, training), pluginOf),
    usage: await workspace.query<Usage>(
      `${WITH_SEATS} SELECT coalesce(stand_in, agent) AS agent, count(*) AS turns, count(fallback_reason) AS fallbacks, sum(prompt_tokens) AS prompt_tokens,
              sum(completion_tokens) AS completion_tokens, sum(dollars) AS dollars
       FROM turns JOIN named USING (game_id, seat) GROUP BY 1 ORDER BY 1`,
      { games },
    ),
  };
}

async function refuseSeveralGames(workspace: Workspace, { games, failed }: GameChoice): Promise<void> {
  const kinds = await workspace.values(
    `SELECT game FROM games WHERE ${AMONG_GAMES} UNION SELECT game FROM failed_games WHERE ${AMONG_GAMES} ORDER BY game`,
    { games: [...games, ...failed] },
  );
  if (kinds.length > 1)
    throw new InputError(`Win rates of different games do not add up: choose one of ${kinds.join(', ')} with --game`);
}

async function behaviourOf(workspace: Workspace, gameIds: string[], pluginOf: PluginOf): Promise<Stats['behaviour']> {
  const renamed = await workspace.query<{ agent: string; agent_id: string }>(
    `${WITH_SEATS} SELECT DISTINCT agent, agent_id FROM named WHERE shares_name AND agent_id IS NOT NULL`,
    { games: gameIds },
  );
  const fullNames = new Map<string | null, string>(renamed.map(({ agent, agent_id }) => [agent_id, agent]));
  // By agent, metric and deal.
  const tallies = new Map<string, Map<string, Map<unknown, Count>>>();
  for await (const games of readGames(workspace, gameIds)) {
    for (const game of games) {
      const deal = game.game.seed ?? game.game.game_id;
      for (const held of game.seats) {
        const { seat, side } = held;
        const turns = game.turns.filter((turn) => turn.seat === seat && turn.stand_in === null);
        const measures = behavioursOf(pluginOf(game.game.game)).map(({ metric, count, sides = [side] }) => ({
          metric,
          count: sides.includes(side) ? count({ game, side, turns, metrics: {} }) : ([0, 0] as Count),
        }));
        for (const agent of [fullNames.get(held.agent_id) ?? held.agent, ...(isPerson(held) ? [ALL_PEOPLE] : [])]) {
          const metrics = tallies.get(agent) ?? new Map<string, Map<unknown, Count>>();
          for (const { metric, count } of measures) {
            const deals = metrics.get(metric) ?? new Map<unknown, Count>();
            metrics.set(metric, deals.set(deal, pooled([deals.get(deal) ?? [0, 0], count])));
          }
          tallies.set(agent, metrics);
        }
      }
    }
  }
  return [...tallies.keys()].sort().flatMap((agent) =>
    [...(tallies.get(agent) ?? [])].flatMap(([metric, byDeal]) => {
      const deals = [...byDeal.values()];
      const chances = sumBy(deals, (count) => count[1]);
      return chances > 0 ? [{ agent, metric, chances, ...estimate(deals) }] : [];
    }),
  );
}
