import { groupBy, uniq } from 'es-toolkit';
import { type ReactNode, useState } from 'react';
import type { RunComparison } from '../../../runs/comparison/compare.js';
import { forestPlot } from '../../../runs/comparison/forest-plot.js';
import { findingsOf, headlineOf, methodOf, tableOfComparison } from '../../../runs/comparison/presentation.js';
import { capitalised, spaced } from '../../../skins/words.js';
import type { SweepPage } from '../../data/sweeps.js';
import { Card } from '../parts/card.js';
import { Chart, WHOLE_TICKS, Y_AXIS } from '../parts/chart.js';
import { type Column, Grid } from '../parts/grid.js';
import { IdLink } from '../parts/links.js';
import { Status } from '../parts/status.js';
import { CURVES } from './run-results.js';
import { News } from './runs.js';

const COLOURS = ['#4269d0', '#e08a00', '#e0483c', '#2a9d8f', '#a463f2', '#3ca951', '#d8589b', '#9c6b4e'];
const SHARED = 'var(--quiet)';
/** Of the table's columns, in order. */
const LOOKS: Column<string[]>['look'][] = [
  undefined,
  'minor number',
  'number',
  'minor number',
  'minor number',
  'number',
  'minor number',
  'minor number',
  'minor',
];

function ComparisonCard({ comparison }: { comparison: RunComparison }): ReactNode {
  const headline = headlineOf(comparison.metrics);
  const [metric, setMetric] = useState(headline[0]?.metric);
  const metrics = comparison.metrics.filter((row) => row.metric === metric);
  const { headings, blocks } = tableOfComparison({ ...comparison, metrics });
  const columns = headings.map(
    (heading, index): Column<string[]> => ({
      name: index === 5 ? 'Difference, 95%' : capitalised(heading),
      cell: (cells) => <span className={index === headings.length - 1 ? 'lines' : undefined}>{cells[index]}</span>,
      look: LOOKS[index],
    }),
  );
  return (
    <Card title="Comparison" about={[methodOf(comparison), ...comparison.caveats].join(' ')}>
      <div className="sweep-notes">
        {findingsOf(comparison).map((finding) => (
          <p key={finding}>{finding}</p>
        ))}
        <label>
          Metric{' '}
          <select value={metric} onChange={(event) => setMetric(event.target.value)}>
            {uniq(comparison.metrics.map((row) => row.metric)).map((name) => (
              <option key={name} value={name}>
                {capitalised(spaced(name))}
              </option>
            ))}
          </select>
        </label>
      </div>
      {blocks.map(({ title, rows }) => (
        <div key={title}>
          <h3 className="sweep-notes">{capitalised(spaced(title))}</h3>
          <Grid rows={rows} keyOf={([variant]) => variant as string} columns={columns} />
        </div>
      ))}
      <div className="charts">
        <Chart
          title="Means with their intervals, and each seed"
          draw={(plot) => forestPlot(plot, metrics, comparison.baseline)}
        />
      </div>
    </Card>
  );
}

function CurvesCard({
  stage,
  curves,
  variants,
}: { stage: string } & Pick<SweepPage, 'curves' | 'variants'>): ReactNode {
  const colourOf = (names: string[]): string =>
    names.length > 1 && names.length === variants.length
      ? SHARED
      : (COLOURS[variants.indexOf(names[0] as string) % COLOURS.length] as string);
  const nameOf = (names: string[]): string => (colourOf(names) === SHARED ? 'every variant' : names.join(' and '));
  const legend = new Map(curves.map(({ shared_by }) => [nameOf(shared_by), colourOf(shared_by)]));
  const about = [...legend].map(([name, colour]) => (
    <span key={name} className="swatch" style={{ borderColor: colour }}>
      {name}
    </span>
  ));
  return (
    <Card title={`${stage.toUpperCase()} curves, one line for each seed`} about={about}>
      <div className="charts">
        {Object.entries(groupBy(curves, ({ metric }) => metric)).map(([metric, lines]) => {
          const points = lines.flatMap(({ points, model, seed, shared_by }) =>
            points.map((point) => ({
              ...point,
              model,
              colour: colourOf(shared_by),
              title: `${nameOf(shared_by)}, seed ${seed}\n${point.value.toPrecision(3)} at step ${point.step}`,
            })),
          );
          return (
            <Chart
              key={metric}
              title={CURVES[metric] ?? metric}
              draw={(plot) => ({
                x: { label: 'step', ...WHOLE_TICKS },
                y: Y_AXIS,
                color: { type: 'identity' },
                marks: [
                  plot.line(points, {
                    x: 'step',
                    y: 'value',
                    z: 'model',
                    stroke: 'colour',
                    strokeWidth: 1,
                    strokeOpacity: 0.8,
                  }),
                  plot.tip(points, plot.pointer({ x: 'step', y: 'value', title: 'title' })),
                ],
              })}
            />
          );
        })}
      </div>
    </Card>
  );
}

const RUN_COLUMNS: Column<SweepPage['runs'][number]>[] = [
  {
    name: 'Variant',
    cell: ({ run_id, variant, status }) => (status ? <IdLink id={variant} href={`/runs/${run_id}`} /> : variant),
  },
  { name: 'Seed', cell: ({ seed }) => seed, look: 'number' },
  {
    name: 'Status',
    cell: ({ status }) => (status ? <Status of={status} /> : <span className="quiet">not started</span>),
  },
  { name: 'News', cell: News, look: 'minor wide' },
];

export function SweepCards({ variants, runs, comparison, curves }: SweepPage): ReactNode {
  const finished = runs.filter(({ status }) => status === 'finished').length;
  return (
    <>
      {comparison.metrics.length > 0 && <ComparisonCard comparison={comparison} />}
      {Object.entries(groupBy(curves, ({ stage }) => stage))
        .reverse()
        .map(([stage, own]) => (
          <CurvesCard key={stage} stage={stage} curves={own} variants={variants} />
        ))}
      <Card title="Runs" about={`${finished} of ${runs.length} have finished.`}>
        <Grid rows={runs} keyOf={({ run_id }) => run_id} columns={RUN_COLUMNS} />
      </Card>
    </>
  );
}
