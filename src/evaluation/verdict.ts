import { compact, partition } from 'es-toolkit';
import { points } from '../lib/figures.js';
import type { Report } from './report.js';

/** A decline this large is worth a mention even where the games are too few to be sure of it. */
const NOTABLE = 0.05;

/** A report in a few sentences: who wins, and what the candidate does worse. */
export const verdictOn = (metrics: Report['metrics']): string =>
  [whoWins(metrics), ...declinesIn(metrics.filter(({ metric }) => metric !== 'win_rate'))].join(' ');

function declinesIn(metrics: Report['metrics']): string[] {
  const declines = metrics.flatMap(({ metric, better, value, baseline_value, diff_low, diff_high }) => {
    if (!better || value === null || baseline_value === null) return [];
    const difference = value - baseline_value;
    const isSure = better === 'higher' ? (diff_high ?? 0) < 0 : (diff_low ?? 0) > 0;
    const isNotable = (better === 'higher' ? -difference : difference) >= NOTABLE;
    return isSure || isNotable ? [{ isSure, text: `${metric} (${points(difference)} points)` }] : [];
  });
  const [sure, unsure] = partition(declines, ({ isSure }) => isSure).map((some) =>
    some.map(({ text }) => text).join(', '),
  );
  return compact([
    sure && `The candidate is worse in ${sure}.`,
    unsure && `The candidate may be worse in ${unsure}, though that is within noise.`,
  ]);
}

/** A game of several episodes is judged by its last, since enough tries can win one by luck. */
function whoWins(metrics: Report['metrics']): string {
  const last = metrics.find(({ metric }) => metric === 'last_episode_success');
  const { diff_low, diff_high } = last ?? metrics.find(({ metric }) => metric === 'win_rate') ?? {};
  const better = (diff_low ?? 0) > 0 ? 'candidate' : (diff_high ?? 0) < 0 ? 'baseline' : undefined;
  return better
    ? `The ${better} wins ${last ? 'its last episode ' : ''}more often: the interval of the difference excludes 0.`
    : `These games do not tell the two apart: the interval of the difference in ${last ? 'last episodes won' : 'wins'} includes 0.`;
}
