import { range } from 'es-toolkit';
import { type ResolvedAgent, resolveAgent } from '../agents/resolve.js';
import { onBoard } from '../settings/game.js';
import { AMONG_GAMES, costOfGames, winnersOf } from '../store/games.js';
import type { Workspace } from '../store/workspace.js';
import { playBatch } from './batch.js';
import { agentsWithMostlyFallbacks, describeFallbacks } from './fallbacks.js';
import { scheduleGame, setupFor } from './schedule.js';
import { agentsIn, renamed, type Seating, withEarlierChampions } from './seating.js';
import type { ArenaContext } from './settings.js';

interface Battle {
  games: number;
  concurrency: number;
  seating: Seating;
  /** Played in turn, in place of the config's board. */
  boards?: unknown[];
}

export async function battle(
  context: ArenaContext,
  purpose: 'demonstration' | 'battle',
  { games, concurrency, seating: asked, boards = [undefined] }: Battle,
) {
  const { config, workspace, report } = context;
  const { seating, players } = await resolveSeating(context, asked);
  const configs = boards.map((board) => onBoard(config, board));
  const schedule = range(games).map((index) =>
    scheduleGame(config, setupFor(configs[index % configs.length] ?? config, purpose, index), seating, players),
  );
  const { batch, gameIds, reused, failures } = await playBatch(context, schedule, { source: purpose, concurrency });

  report.cost(batch, await costOfGames(workspace, gameIds));
  const summary = {
    batch,
    seed: config.seed,
    games: gameIds.length,
    failed: failures.length,
    /** Of `games`, those that an earlier battle had played. */
    reused,
    ...(await tally(workspace, gameIds)),
    winners: await winnersOf(workspace, gameIds),
  };
  const winners = Object.entries(summary.winners).map(([winner, count]) => `${winner} ${count}`);
  report.note(
    `${summary.games} games (${winners.join(', ')})${failures.length > 0 ? ` and ${failures.length} that failed` : ''}, ${summary.turns} turns, ` +
      `${summary.fallbacks} fallback moves (${summary.filtered} for a content filter): ${batch}`,
  );
  for (const agent of await agentsWithMostlyFallbacks(workspace, gameIds)) report.warn(describeFallbacks(agent));
  return summary;
}

/** Settles who is meant by each name in a seating. Two names may turn out to be one model. */
async function resolveSeating(context: ArenaContext, asked: Seating) {
  const seating = withEarlierChampions(asked, context.config.use.earlier_champions ?? []);
  const meant = new Map<string, ResolvedAgent>();
  for (const name of agentsIn(seating)) meant.set(name, await resolveAgent(context, name));
  return {
    seating: renamed(seating, (name) => (meant.get(name) as ResolvedAgent).name),
    players: [...meant.values()],
  };
}

type Tally = Record<
  'turns' | 'fallbacks' | 'filtered' | 'shortened_prompts' | 'prompt_tokens' | 'completion_tokens',
  number
>;

async function tally(workspace: Workspace, games: string[]): Promise<Tally> {
  const [totals] = await workspace.query<Tally>(
    `SELECT count(*) AS turns, count(fallback_reason) AS fallbacks, count(*) FILTER (fallback_reason = 'filtered') AS filtered,
            count(*) FILTER (shed > 0) AS shortened_prompts,
            coalesce(sum(prompt_tokens), 0) AS prompt_tokens, coalesce(sum(completion_tokens), 0) AS completion_tokens
     FROM turns WHERE ${AMONG_GAMES}`,
    { games },
  );
  return totals as Tally;
}
