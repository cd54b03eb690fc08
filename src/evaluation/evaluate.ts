import { range } from 'es-toolkit';
import { type ResolvedAgent, resolveForTest } from '../agents/resolve.js';
import { playBatch } from '../arena/batch.js';
import { mostlyFallbacksAmong, requireOwnMoves } from '../arena/fallbacks.js';
import type { ScheduledGame } from '../arena/schedule.js';
import { InputError } from '../lib/errors.js';
import { counted } from '../lib/figures.js';
import { type Comparison, type Count, compare, pooled } from '../lib/intervals.js';
import { onBoard, settingsOf } from '../settings/game.js';
import { costOfGames, metricsOf, readGames } from '../store/games.js';
import { dealFor, distinct, resolveRivals } from './deals.js';
import { type EpisodeCurve, referenceAgents, successByEpisode } from './episodes.js';
import type { Matchup } from './matchups.js';
import { type Measure, measuresOf, playOfSide } from './measures.js';
import { describePower } from './power.js';
import { dealScoresPart, type Report, storeReport } from './report.js';
import type { EvaluationContext } from './settings.js';

export interface Evaluation extends Report {
  /** As it was asked for, in the run's own names. Missing before format 3. */
  matchup?: Matchup;
  pairs: number;
  /** Further pairs, of which a game failed. The intervals allow for any result of that game. */
  failed: number;
  /** Further pairs, of which a game was played mostly by fallback moves. They are treated likewise. */
  mostly_fallbacks: number;
  by_episode?: EpisodeCurve[];
}

/** One deal's games: for each agent, one on each side. */
interface Pair {
  candidate: Map<string, ScheduledGame>;
  baseline: Map<string, ScheduledGame>;
  /** The baseline against itself. */
  mirror: ScheduledGame | undefined;
  /** Every game that must finish for the pair to count. */
  games: ScheduledGame[];
}

/** By game and side, a count for each measure. */
type Counts = Map<string, Map<string, Count[]>>;

/** Two agents hold the same sides of the same deals, against each other or one opponent, and are compared deal by deal. */
export async function evaluate(outer: EvaluationContext, matchup: Matchup): Promise<Evaluation> {
  const context = { ...outer, config: onBoard(outer.config, outer.config.evaluation.board) };
  const { workspace, config, report } = context;
  const game = config.plugin.game;
  // No more pairs than there are tasks, since a repeated task would wrongly count as independent evidence.
  const pairs = Math.min(
    matchup.pairs ?? config.evaluation.pairs,
    game.heldOutTasks?.(settingsOf(config.game)) ?? Infinity,
  );
  const [candidate, baseline] = await resolveRivals(context, matchup.candidate, matchup.baseline);
  report.note(describePower(pairs));
  const sides = matchup.side ? [matchup.side] : game.sides;
  const opponent = matchup.opponent ? await resolveForTest(context, matchup.opponent) : undefined;
  const references = await referenceAgents(context);
  const dealt = range(pairs).map((index): Pair => {
    const deal = dealFor(config, 'evaluation', index);
    const gamesOf = (agent: ResolvedAgent, rival: ResolvedAgent) =>
      new Map(sides.map((side) => [side, deal(agent, side, opponent ?? rival)]));
    const [ours, theirs] = [gamesOf(candidate, baseline), gamesOf(baseline, candidate)];
    const mirror = config.evaluation.mirror && !opponent ? deal(baseline, sides[0] as string, baseline) : undefined;
    const others = [...(mirror ? [mirror] : []), ...references.map((agent) => deal(agent, sides[0] as string, agent))];
    const games = distinct([...ours.values(), ...theirs.values(), ...others]);
    return { candidate: ours, baseline: theirs, mirror, games };
  });
  const schedule = dealt.flatMap(({ games }) => games);
  const { concurrency } = config.evaluation;
  const { batch, gameIds } = await playBatch(context, schedule, { source: 'evaluation', concurrency });

  await requireOwnMoves(workspace, gameIds);
  const reported = await metricsOf(workspace, gameIds);
  const measures = measuresOf(config.plugin, sides, [...new Set(Object.values(reported).flatMap(Object.keys))].sort());
  const counts: Counts = new Map();
  for await (const games of readGames(workspace, gameIds)) {
    for (const outline of games) {
      const { game_id } = outline.game;
      const plays = sides.map((side) => playOfSide(outline, side, reported[game_id]));
      counts.set(game_id, new Map(plays.map((one) => [one.side, measures.map(({ count }) => count(one))])));
    }
  }
  const fallbackGames = await mostlyFallbacksAmong(workspace, gameIds);
  const decided: Counts = new Map([...counts].filter(([id]) => !fallbackGames.has(id)));
  const [finished, whole] = [wholeIn(dealt, counts), wholeIn(dealt, decided)];
  if (whole.length === 0)
    throw new InputError(
      'In every pair, a game failed or was played mostly by fallback moves: there is nothing to compare',
    );
  const metrics = measures
    .map((measure, index) => ({
      metric: measure.metric,
      better: measure.better,
      ...(measure.ofGames
        ? compareAllowingForGaps(measure, index, dealt, decided)
        : compare(finished.map((pair) => tally(measure, index, pair, counts)))),
    }))
    .filter(({ n }) => n > 0);

  const result = {
    candidate: candidate.name,
    baseline: baseline.name,
    opponent: opponent?.name,
    side: matchup.side,
    batch,
    metrics,
  };
  await storeReport(context, result);
  const scores = measures.flatMap((measure, index) =>
    whole.map((pair) => {
      const [hits, chances] = tally(measure, index, pair, counts).candidate;
      return {
        batch_id: batch,
        candidate: candidate.name,
        metric: measure.metric,
        seed: (pair.games[0] as ScheduledGame).seed,
        hits,
        chances,
      };
    }),
  );
  await workspace.publish('deal_scores', dealScoresPart(batch, candidate.name), {
    rows: { deal_scores: scores },
    manifest: { batch },
  });
  report.cost(batch, await costOfGames(workspace, gameIds));
  report.note(
    `${result.candidate} was compared with ${result.baseline} in ${counted(gameIds.length, 'game')}: ${batch}`,
  );
  const by_episode = await successByEpisode(workspace, gameIds, fallbackGames);
  return {
    ...result,
    matchup,
    pairs: whole.length,
    failed: pairs - finished.length,
    mostly_fallbacks: finished.length - whole.length,
    ...(by_episode.length > 0 && { by_episode }),
  };
}

const wholeIn = (dealt: Pair[], counts: Counts): Pair[] =>
  dealt.filter(({ games }) => games.every(({ id }) => counts.has(id)));

/** The rates use only the complete pairs. The intervals cover the worst and the best results of the others. */
function compareAllowingForGaps(measure: Measure, index: number, dealt: Pair[], counts: Counts): Comparison {
  const observed = compare(wholeIn(dealt, counts).map((pair) => tally(measure, index, pair, counts)));
  if (observed.n === 0) return observed;
  const ifGapsScore = (score: number): Comparison =>
    compare(dealt.map((pair) => tally(measure, index, pair, counts, score)));
  const [worst, best] = [ifGapsScore(0), ifGapsScore(1)];
  return {
    ...observed,
    value_low: worst.value_low,
    diff_low: worst.diff_low,
    value_high: best.value_high,
    diff_high: best.diff_high,
  };
}

/** A game with no counts gives the candidate `gapScore`, and the baseline the rest. */
function tally(measure: Measure, index: number, pair: Pair, counts: Counts, gapScore = 0) {
  const total = (games: Map<string, ScheduledGame>, gap: number, instead?: ScheduledGame): Count => {
    const each = [...games]
      .filter(([side]) => measure.sides?.includes(side) ?? true)
      .map(([side, scheduled]): Count => counts.get((instead ?? scheduled).id)?.get(side)?.[index] ?? [gap, 1]);
    return pooled(each);
  };
  // With a mirror game, a one-sided measure sets both agents against the same opponent.
  return {
    candidate: total(pair.candidate, gapScore),
    baseline: total(pair.baseline, 1 - gapScore, measure.sides && pair.mirror),
  };
}
