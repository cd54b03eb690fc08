import { sumBy } from 'es-toolkit';
import { AMONG_GAMES, readGames, winnersOf } from '../store/games.js';
import type { Workspace } from '../store/workspace.js';
import { type Count, estimate, type Rate } from './intervals.js';
import { behavioursOf } from './measures.js';
import type { Ratings } from './ratings.js';
import { ratingsOf, type WinRate, winRates } from './win-rates.js';

interface Usage {
  agent: string;
  turns: number;
  fallbacks: number;
  prompt_tokens: number | null;
  completion_tokens: number | null;
  dollars: number | null;
}

export interface Stats {
  games: number;
  winners: Record<string, number>;
  by_agent: WinRate[];
  by_side: (WinRate & { side: string })[];
  by_role: (WinRate & { role: string })[];
  by_board: (WinRate & { board: string })[];
  by_pairing: (WinRate & { opponent: string })[];
  ratings: Ratings;
  behaviour: ({ agent: string; metric: string; chances: number } & Rate)[];
  usage: Usage[];
}

export async function statsOf(workspace: Workspace, games: string[], anchor?: string): Promise<Stats> {
  return {
    games: games.length,
    winners: await winnersOf(workspace, games),
    by_agent: await winRates(workspace, games),
    by_side: await winRates(workspace, games, 'side'),
    by_role: await winRates(workspace, games, 'role'),
    by_board: await winRates(workspace, games, 'board'),
    by_pairing: await winRates(workspace, games, 'opponent'),
    ratings: await ratingsOf(workspace, games, anchor),
    behaviour: await behaviourOf(workspace, games),
    usage: await workspace.query<Usage>(
      `SELECT agent, count(*) AS turns, count(fallback_reason) AS fallbacks, sum(prompt_tokens) AS prompt_tokens,
              sum(completion_tokens) AS completion_tokens, sum(dollars) AS dollars
       FROM turns JOIN seats USING (game_id, seat) WHERE ${AMONG_GAMES} GROUP BY agent ORDER BY agent`,
      { games },
    ),
  };
}

async function behaviourOf(workspace: Workspace, gameIds: string[]): Promise<Stats['behaviour']> {
  // By agent, metric and deal.
  const tallies = new Map<string, Map<string, Map<unknown, Count>>>();
  for await (const games of readGames(workspace, gameIds)) {
    for (const game of games) {
      const deal = game.game.seed ?? game.game.origin;
      for (const { seat, side, agent } of game.seats) {
        const showing = { game, side, turns: game.turns.filter((turn) => turn.seat === seat), metrics: {} };
        const metrics = tallies.get(agent) ?? new Map<string, Map<unknown, Count>>();
        for (const { metric, count, sides = [side] } of behavioursOf(game.game.game)) {
          const deals = metrics.get(metric) ?? new Map<unknown, Count>();
          const [hits, chances] = sides.includes(side) ? count(showing) : [0, 0];
          const [hitsBefore, chancesBefore] = deals.get(deal) ?? [0, 0];
          metrics.set(metric, deals.set(deal, [hitsBefore + hits, chancesBefore + chances]));
        }
        tallies.set(agent, metrics);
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
