import { sumBy } from 'es-toolkit';
import type { Evaluation } from '../evaluation/evaluate.js';
import type { Generation } from '../evaluation/promotion.js';
import type { Ratings } from '../evaluation/ratings.js';
import type { OfflineTest, Report } from '../evaluation/report.js';
import type { Tournament } from '../evaluation/tournament.js';
import { verdictOn } from '../evaluation/verdict.js';
import type { WinRate } from '../evaluation/win-rates.js';
import { between, counted, percent, points, signed } from '../lib/figures.js';
import type { RunComparison } from '../runs/comparison/compare.js';
import { findingsOf, methodOf, tableOfComparison } from '../runs/comparison/presentation.js';
import { episodeTables } from './episodes.js';
import { printable } from './progress.js';
import { table, tableOf } from './tables.js';

const metricsTable = ({ metrics }: Report, unit: string): string =>
  table(
    ['metric', 'candidate', '95% interval', 'baseline', 'difference', '95% interval', unit],
    metrics.map(({ metric, value, value_low, value_high, baseline_value, diff_low, diff_high, n }) => [
      metric,
      percent(value),
      between(value_low, value_high),
      percent(baseline_value),
      value === null || baseline_value === null ? '–' : points(value - baseline_value),
      between(diff_low, diff_high, points),
      n,
    ]),
  );

export function evaluationTable(evaluation: Evaluation): string {
  const { candidate, baseline, opponent, pairs, failed, mostly_fallbacks, metrics, by_episode } = evaluation;
  const gaps = [
    failed && `${failed} more failed`,
    mostly_fallbacks && `${mostly_fallbacks} more had a game of mostly fallback moves`,
  ].filter(Boolean);
  const both = opponent && !by_episode ? `, each playing ${opponent}` : '';
  return [
    ...(by_episode ? [`${episodeTables(by_episode)}\n`] : []),
    `${candidate} (candidate) against ${baseline} (baseline)${both}, ${counted(pairs, 'pair')} of games`,
    ...(gaps.length > 0
      ? [`${gaps.join(', and ')}. The intervals of win rates allow for any result of those games.`]
      : []),
    metricsTable(evaluation, 'deals'),
    verdictOn(metrics),
  ].join('\n');
}

export const offlineTable = (test: OfflineTest): string =>
  `${test.candidate} (candidate) against ${test.baseline} (baseline), ${counted(test.ballots, 'ballot')} of ${counted(test.games, 'human game')}\n${metricsTable(test, 'games')}`;

export function winRateTable<By extends string = never>(rows: (WinRate & Record<By, string>)[], ...by: By[]): string {
  const gaps = rows.some(({ no_result }) => no_result > 0);
  return table(
    ['agent', ...by, 'games', 'wins', 'draws', ...(gaps ? ['no result'] : []), 'win rate', '95% interval'],
    rows.map((row) => [
      row.agent,
      ...by.map((key) => row[key]),
      row.games,
      row.wins,
      row.draws,
      ...(gaps ? [row.no_result] : []),
      percent(row.win_rate),
      between(row.win_rate_low, row.win_rate_high),
    ]),
  );
}

export function ratingsTable({ agents, advantages }: Ratings): string {
  const ratings = tableOf(agents, {
    agent: (row) => row.agent,
    games: (row) => row.games,
    rating: (row) => signed(row.rating),
    '95% interval': (row) => between(row.rating_low, row.rating_high, signed),
  });
  const sides = advantages.map(
    ({ board, side, rating, rating_low, rating_high }) =>
      `On ${board}, being the ${side} is worth ${signed(rating)} (${between(rating_low, rating_high, signed)}).`,
  );
  return [ratings, ...sides].join('\n');
}

export function tournamentTables({ agents, matrix, averages, pairings, ratings }: Tournament): string {
  const rows = matrix.map((row, index) => [
    `${index + 1}. ${agents[index]}`,
    ...[...row, averages[index] as number].map((rate) => rate.toFixed(3)),
  ]);
  return [
    `How often the row beat the column\n${table(['agent', ...agents.map((_, index) => `${index + 1}.`), 'average'], rows)}`,
    winRateTable(
      pairings.filter(({ agent, opponent }) => agents.indexOf(agent) < agents.indexOf(opponent)),
      'opponent',
    ),
    ratingsTable(ratings),
  ].join('\n\n');
}

export const generationsTable = (generations: Generation[]): string =>
  tableOf(generations, {
    generation: (row) => row.generation,
    candidate: (row) => row.candidate,
    against: (row) => row.champion,
    pairs: (row) => row.pairs,
    'win rate': (row) => percent(row.win_rate),
    '95% interval': (row) => between(row.win_rate_low, row.win_rate_high),
    promoted: (row) => (row.promoted ? 'yes' : 'no'),
  });

export function comparisonTable(comparison: RunComparison, findings = findingsOf(comparison)): string {
  const { headings, blocks } = tableOfComparison(comparison);
  // The blocks are laid out as one table, so that their columns line up.
  const [heading, ...lines] = table(
    headings,
    blocks.flatMap(({ rows }) => rows),
  ).split('\n');
  const titled = blocks.map(({ title, rows }) => {
    const height = sumBy(rows, (cells) => Math.max(...cells.map((cell) => cell.split('\n').length)));
    return [printable(title), ...lines.splice(0, height).map((line) => `  ${line}`)].join('\n');
  });
  const notes = [methodOf(comparison), ...comparison.caveats, ...findings];
  return [`  ${heading}`, ...titled, '', ...notes.map(printable)].join('\n');
}
