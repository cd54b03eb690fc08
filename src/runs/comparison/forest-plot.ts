import type * as PlotModule from '@observablehq/plot';
import { uniq } from 'es-toolkit';
import type { ComparedMetric } from './compare.js';

const ROW_HEIGHT = 28;
const CHARACTER_WIDTH = 6.5;

/** Each variant's mean with its interval, and each of its seeds as a small ring. The page draws this too. */
export function forestPlot(plot: typeof PlotModule, rows: ComparedMetric[], baseline: string): PlotModule.PlotOptions {
  const titleOf = ({ metric, test }: ComparedMetric): string => `${metric}, ${test}`;
  const [titles, variants] = [uniq(rows.map(titleOf)), uniq(rows.map(({ variant }) => variant))];
  const place = { y: 'variant', fy: titleOf };
  const seeds = rows.flatMap((row) => row.values.map((value) => ({ ...row, value })));
  return {
    height: 44 + titles.length * (variants.length + 1) * ROW_HEIGHT,
    marginLeft: 16 + CHARACTER_WIDTH * Math.min(24, Math.max(...variants.map(({ length }) => length))),
    marginTop: 24,
    marginRight: 20,
    x: { label: null, grid: true, nice: true, tickFormat: (share: number) => `${Math.round(100 * share)}%`, ticks: 6 },
    y: { domain: variants, label: null },
    fy: { domain: titles, axis: null, paddingInner: 1 / (variants.length + 1) },
    marks: [
      plot.axisY({ tickSize: 0, textOverflow: 'ellipsis', lineWidth: 15 }),
      plot.text(titles, { fy: (title) => title, frameAnchor: 'top-left', dy: -16, fontWeight: 'bold' }),
      plot.ruleX(
        rows.filter(({ variant }) => variant === baseline),
        { x: 'value', fy: titleOf, strokeDasharray: '3 3', strokeOpacity: 0.5 },
      ),
      plot.ruleY(rows, { ...place, x1: 'value_low', x2: 'value_high', strokeWidth: 1.5 }),
      plot.dot(seeds, { ...place, x: 'value', r: 2.5, dy: 7, strokeWidth: 1, strokeOpacity: 0.6 }),
      plot.dot(rows, { ...place, x: 'value', r: 4, fill: 'currentColor' }),
    ],
  };
}
