import { sumBy } from 'es-toolkit';
import type { Evaluation } from '../evaluation/evaluate.js';
import type { Generation } from '../evaluation/promotion.js';
import type { OfflineTest, Report } from '../evaluation/report.js';
import { METRIC_HEADINGS, metricCells, termsOf } from '../evaluation/tables.js';
import { verdictOn } from '../evaluation/verdict.js';
import type { WinRate } from '../evaluation/win-rates.js';
import { between, counted, percent } from '../lib/figures.js';
import type { RunComparison } from '../runs/comparison/compare.js';
import { findingsOf, methodOf, tableOfComparison } from '../runs/comparison/presentation.js';
import { episodeTables } from './episodes.js';
import { printable } from './progress.js';
import { table, tableOf } from './tables.js';

const metricsTable = ({ metrics }: Report, unit: string): string =>
  table([...METRIC_HEADINGS, unit], metrics.map(metricCells));

export function evaluationTable(evaluation: Evaluation): string {
  const { candidate, baseline, pairs, failed, mostly_fallbacks, metrics, by_episode } = evaluation;
  const gaps = [
    failed && `${failed} more failed`,
    mostly_fallbacks && `${mostly_fallbacks} more had a game of mostly fallback moves`,
  ].filter(Boolean);
  const terms = by_episode ? '' : termsOf(evaluation);
  return [
    ...(by_episode ? [`${episodeTables(by_episode)}\n`] : []),
    `${candidate} (candidate) against ${baseline} (baseline)${terms && `, ${terms}`}, ${counted(pairs, 'pair')} of games`,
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
