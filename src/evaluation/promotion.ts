import { mean, range } from 'es-toolkit';
import type { ResolvedAgent } from '../agents/resolve.js';
import { playSchedule } from '../arena/batch.js';
import { AgentConnections } from '../arena/connections.js';
import { agentsWithMostlyFallbacks, describeFallbacks, mostlyFallbacksAmong } from '../arena/fallbacks.js';
import { digest } from '../lib/digest.js';
import { InputError } from '../lib/errors.js';
import { between, percent } from '../lib/figures.js';
import { withLock } from '../stage/context.js';
import { AMONG_GAMES, costOfGames, storeBatch } from '../store/games.js';
import type { Row } from '../store/tables.js';
import { dealFor, distinct, type Rivals, resolveRivals } from './deals.js';
import { scoreOf } from './measures.js';
import { judgeSoFar, type Standing } from './sequential.js';
import type { EvaluationContext } from './settings.js';

export type Generation = Row<'generations'>;

type Challenge = Pick<Generation, 'generation' | 'candidate' | 'battle_batch_id' | 'dataset_id'>;

/** Where a run of generations stands. Models are named as a config's `use` names them. */
export interface League {
  decided: number;
  promotions: number;
  champion: string;
  /** The last few before it, oldest first. */
  earlier_champions: string[];
  /** The last few generations. The `generations` view has them all. */
  latest: Generation[];
}

export async function readLeague({ workspace, runId, config }: EvaluationContext): Promise<League> {
  const { use, promotion } = config;
  const decided = await workspace.query<Generation>('FROM generations WHERE run_id = $runId ORDER BY generation', {
    runId,
  });
  const promoted = decided.filter(({ promoted }) => promoted).map(({ candidate }) => candidate);
  const champions = [...(use.earlier_champions ?? []), (use.champion ?? use.sft_model) as string, ...promoted];
  return {
    decided: decided.length,
    promotions: promoted.length,
    latest: decided.slice(-20),
    champion: champions.at(-1) as string,
    earlier_champions: champions.slice(-1 - promotion.champions_kept, -1),
  };
}

/** Plays a candidate against the champion until the test decides, and records the generation. */
export async function challenge(context: EvaluationContext, entry: Challenge): Promise<Generation> {
  const { workspace, runId, config, report } = context;
  const rivals = await resolveRivals(context, entry.candidate, 'champion');
  const key = digest('promotion', config.seed, entry.candidate);
  const { verdict, gameIds, ...standing } = await withLock(context, key, () => playUntilDecided(context, rivals));
  const test_batch_id = await storeBatch(workspace, gameIds);
  report.cost(test_batch_id, await costOfGames(workspace, gameIds));
  const row: Generation = {
    run_id: runId,
    ...entry,
    ...standing,
    champion: rivals[1].name,
    promoted: verdict === 'promote',
    test_batch_id,
    decided_at: new Date().toISOString(),
  };
  const part = { rows: { generations: [row] }, manifest: row };
  const generation = await workspace.publish('generations', digest(runId, entry.generation), part);
  const { win_rate, win_rate_low, win_rate_high, pairs } = standing;
  report.note(
    `Generation ${entry.generation}: ${entry.candidate} won ${percent(win_rate)} (${between(win_rate_low, win_rate_high)}) of ${pairs} pairs ` +
      `against ${generation.champion}, and is ${generation.promoted ? 'promoted' : 'not promoted'}.`,
  );
  return generation;
}

async function playUntilDecided(
  context: EvaluationContext,
  rivals: Rivals,
): Promise<Standing & { pairs: number; gameIds: string[] }> {
  const { workspace, config } = context;
  const { max_pairs, pairs_per_look, give_up_below } = config.promotion;
  const [candidate, champion] = rivals;
  const { sides } = config.plugin.game;
  await using connections = new AgentConnections(context, rivals);
  const scores: number[] = [];
  const gameIds: string[] = [];
  for (let dealt = 0; ; dealt += pairs_per_look) {
    const deals = range(dealt, Math.min(dealt + pairs_per_look, max_pairs)).map((index) => {
      const deal = dealFor(config, 'promotion', index);
      const gamesOf = (agent: ResolvedAgent, rival: ResolvedAgent) =>
        sides.map((side) => ({ ...deal(agent, side, rival), side }));
      return { ours: gamesOf(candidate, champion), theirs: gamesOf(champion, candidate) };
    });
    const options = { source: 'promotion', concurrency: config.evaluation.concurrency, connections } as const;
    const schedule = distinct(deals.flatMap(({ ours, theirs }) => [...ours, ...theirs]));
    const { gameIds: games } = await playSchedule(context, schedule, options);
    const results = await workspace.query<{ game_id: string; winner: string }>(
      `SELECT game_id, winner FROM games WHERE ${AMONG_GAMES}`,
      { games },
    );
    const fallbackGames = await mostlyFallbacksAmong(workspace, games);
    const winners = new Map(
      results.filter(({ game_id }) => !fallbackGames.has(game_id)).map(({ game_id, winner }) => [game_id, winner]),
    );
    const scoreIn = (played: { id: string; side: string }[], ifFailed: number): number =>
      mean(played.map(({ id, side }) => (winners.has(id) ? scoreOf(winners.get(id) as string, side) : ifFailed)));
    // A game with no result counts as the champion's, so that it can never help a candidate to promotion.
    scores.push(...deals.map(({ ours, theirs }) => (1 + scoreIn(ours, 0) - scoreIn(theirs, 1)) / 2));
    gameIds.push(...games);
    const standing = judgeSoFar(scores, give_up_below);
    for (const agent of await agentsWithMostlyFallbacks(workspace, gameIds)) {
      // Such a champion's games all lack a result and count for it, so no candidate could ever be promoted.
      if (agent.agent === champion.name) throw new InputError(describeFallbacks(agent));
      context.report.warn(describeFallbacks(agent));
      standing.verdict = 'reject';
    }
    if (standing.verdict || scores.length === max_pairs) return { ...standing, pairs: scores.length, gameIds };
  }
}
