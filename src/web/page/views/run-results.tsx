import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { metricCells, termsOf } from '../../../evaluation/tables.js';
import { verdictOn } from '../../../evaluation/verdict.js';
import { capitalised, spaced } from '../../../skins/words.js';
import type { Row } from '../../../store/tables.js';
import type { Training } from '../../data/curves.js';
import { Interval } from '../parts/bars.js';
import { Card } from '../parts/card.js';
import { Chart, WHOLE_TICKS, Y_AXIS } from '../parts/chart.js';
import { Grid } from '../parts/grid.js';
import { IdLink } from '../parts/links.js';

export const CURVES: Record<string, string> = {
  loss: 'Loss',
  'held_out/loss': 'Held-out loss',
  'validation/loss': 'Validation loss',
  'validation/win_rate': 'Win rate in validation',
  reward: 'Reward',
  'val/win_rate': 'Win rate in validation',
  kl: 'KL estimate',
  'rewards/margins': 'Reward margin',
};
const LINE = { x: 'step', y: 'value', stroke: 'var(--accent)', tip: 'x' } as const;

export function TrainingCard({ model, dataset, held_out_loss, steps_per_point, curves }: Training): ReactNode {
  const facts = [
    held_out_loss && `Held-out loss ${held_out_loss.map((loss) => loss.toFixed(3)).join(' → ')}.`,
    steps_per_point > 1 && `Each point is the mean of ${steps_per_point} steps.`,
    curves.length === 0 && 'No step has been taken yet.',
  ];
  const about = (
    <>
      {dataset && (
        <>
          On <IdLink id={dataset} href={`/datasets/${dataset}`} />.{' '}
        </>
      )}
      {facts.filter(Boolean).join(' ')}
    </>
  );
  return (
    <Card
      title={
        <>
          Training <code>{model}</code>
        </>
      }
      about={about}
    >
      <div className="charts">
        {curves.map(({ metric, points }) => (
          <Chart
            key={metric}
            title={CURVES[metric] ?? metric}
            draw={(plot) => ({
              x: { label: 'step', ...WHOLE_TICKS },
              y: Y_AXIS,
              marks: [plot.line(points, { ...LINE, marker: points.length < 20 })],
            })}
          />
        ))}
      </div>
    </Card>
  );
}

type Metric = Row<'evaluations'>;

function Difference({ value, baseline_value, diff_low, diff_high }: Metric): ReactNode {
  if (value === null || baseline_value === null || diff_low === null || diff_high === null) return null;
  return <Interval low={diff_low} value={value - baseline_value} high={diff_high} range={[-1, 1]} />;
}

/** `isSolo` is for a game with no opponents. */
export function EvaluationCard({ metrics, isSolo }: { metrics: Metric[]; isSolo: boolean }): ReactNode {
  const { candidate, baseline, batch_id } = metrics[0] as Metric;
  const isPlayed = metrics.some(({ metric }) => metric === 'win_rate');
  const terms = termsOf(metrics[0] as Metric);
  const cell = (index: number) => (row: Metric) => metricCells(row)[index];
  return (
    <Card
      title={
        <>
          <code>{candidate}</code> against <code>{baseline}</code>
          {!isSolo && terms && `, ${terms}`}
        </>
      }
      about={
        <>
          {isPlayed ? verdictOn(metrics) : 'On the ballots of human games.'}{' '}
          <Link href={`/games?batch=${batch_id}`}>Read the games</Link>
        </>
      }
    >
      <Grid
        rows={metrics}
        keyOf={({ metric }) => metric}
        columns={[
          { name: 'Metric', cell: ({ metric }) => <span className="wraps">{capitalised(spaced(metric))}</span> },
          { name: 'Candidate', cell: cell(1), look: 'number' },
          { name: '95% interval', cell: cell(2), look: 'minor number' },
          { name: 'Baseline', cell: cell(3), look: 'minor number' },
          { name: 'Gap', cell: cell(4), look: 'minor number' },
          { name: 'Gap, 95%', cell: cell(5), look: 'number' },
          { name: 'Against no gap', cell: Difference, look: 'minor wide' },
          { name: isPlayed ? 'Deals' : 'Games', cell: cell(6), look: 'minor number' },
        ]}
      />
    </Card>
  );
}
