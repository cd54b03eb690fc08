import { groupBy, range } from 'es-toolkit';
import type { EpisodeCurve } from '../evaluation/episodes.js';
import type { TaskEvaluation } from '../evaluation/report.js';
import { taskFigures } from '../evaluation/tables.js';
import { between, percent } from '../lib/figures.js';
import { figuresText, table } from './tables.js';

export function episodeTables(curves: EpisodeCurve[]): string {
  const tables = Object.entries(groupBy(curves, ({ board }) => board)).map(([board, ofBoard]) => {
    const ranked = ofBoard.toSorted((a, b) => (a.episodes.at(-1)?.value ?? 0) - (b.episodes.at(-1)?.value ?? 0));
    const rows = range(Math.max(...ranked.map(({ episodes }) => episodes.length))).map((index) => [
      index + 1,
      ...ranked.map(({ episodes: { [index]: rate } }) =>
        rate ? `${percent(rate.value)} (${between(rate.value_low, rate.value_high)})` : '–',
      ),
    ]);
    return `${board}: success by episode, with 95% intervals\n${table(['episode', ...ranked.map(({ agent }) => agent)], rows)}`;
  });
  return tables.join('\n\n');
}

export const taskTables = ({ candidate, summary, by_episode, results }: TaskEvaluation): string =>
  [
    episodeTables(by_episode),
    figuresText([taskFigures(candidate, summary)]),
    `Results and transcripts: ${results}`,
  ].join('\n\n');
