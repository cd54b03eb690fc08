import type { ReactNode } from 'react';
import type { Monitor } from '../../../runs/monitor.js';
import { capitalised } from '../../../skins/words.js';
import { Bar } from '../parts/bars.js';
import { Card } from '../parts/card.js';
import { Chart, WHOLE_TICKS, Y_AXIS } from '../parts/chart.js';
import { Grid } from '../parts/grid.js';
import { IdLink } from '../parts/links.js';
import { Problem } from '../parts/loaded.js';

type Learner = Monitor['learners'][number];

const CURVES = {
  frac_reward_zero_std: 'Share of groups with no signal',
  entropy: 'Entropy',
  kl: 'KL from the starting model',
};
const AXES = { x: { label: 'update', ...WHOLE_TICKS }, y: Y_AXIS };
const POINT = { x: 'update', y: 'value' };
const LINE = { ...POINT, stroke: 'var(--accent)', tip: 'x' } as const;

function Curves({ curves, by_chance }: Learner): ReactNode {
  if (!curves.reward) return null;
  // One tip serves the line and the dots, and goes to whichever point is nearest.
  const points = Object.entries({ training: curves.reward, validation: curves['val/reward'] ?? [] }).flatMap(
    ([kind, curve]) =>
      curve.map((point) => ({ ...point, title: `${kind}, update ${point.update}: ${point.value.toFixed(3)}` })),
  );
  return (
    <div className="charts">
      <Chart
        title="Reward"
        draw={(plot) => ({
          ...AXES,
          marks: [
            plot.ruleY([by_chance], { stroke: 'var(--quiet)', strokeDasharray: '4 4' }),
            plot.line(curves.reward, { ...LINE, tip: false }),
            plot.dot(curves['val/reward'] ?? [], { ...POINT, fill: 'var(--warn)', r: 4 }),
            plot.tip(points, plot.pointer({ ...POINT, title: 'title' })),
          ],
        })}
      />
      {Object.entries(CURVES).map(
        ([metric, title]) =>
          curves[metric] && (
            <Chart
              key={metric}
              title={title}
              draw={(plot) => ({ ...AXES, marks: [plot.line(curves[metric], LINE)] })}
            />
          ),
      )}
    </div>
  );
}

function Pool({ pool, monitor }: { pool: NonNullable<Learner['pool']>; monitor: Monitor }): ReactNode {
  const { tasks, group_size } = monitor;
  const counts = [
    ['Episodes', pool.episodes, tasks * group_size, `${(pool.episodes / (pool.tasks.length || 1)).toFixed(1)} a task`],
    ['Complete groups', pool.complete_tasks, tasks, 'start the update'],
    ['Groups with signal', pool.tasks_with_signal, tasks, `${pool.complete_tasks - pool.tasks_with_signal} have none`],
  ] as const;
  return (
    <>
      <div className="figures pool">
        {counts.map(([name, done, wanted, note]) => (
          <div key={name} className="figure">
            <span className="quiet">{name}</span>
            <strong>
              {done} of {wanted}
            </strong>
            <span className="quiet">{note}</span>
            <Bar share={done / wanted} />
          </div>
        ))}
      </div>
      <details className="by-task">
        <summary>Reward by task</summary>
        <Grid
          rows={pool.tasks}
          keyOf={({ task_id }) => task_id}
          columns={[
            { name: 'Task', cell: ({ task_id }) => task_id },
            { name: 'Episodes', cell: ({ episodes }) => episodes, look: 'number' },
            { name: 'Mean ± sd', cell: ({ mean, sd }) => `${mean.toFixed(2)} ± ${sd.toFixed(2)}`, look: 'number' },
            {
              name: 'First games',
              cell: ({ games }) =>
                games.map((game) => <IdLink key={game} id={`${game.slice(0, 8)} `} href={`/games/${game}`} />),
              look: 'minor wide',
            },
          ]}
        />
      </details>
    </>
  );
}

export function MonitorCards(monitor: Monitor): ReactNode {
  const { state, update, updates, weights, running, hindrance, learners } = monitor;
  const about =
    state === 'finished'
      ? `Finished after ${updates} updates.`
      : `${capitalised(state)}. Update ${update} of ${updates}; the server has policy version ${weights}; ${running} episodes are running.`;
  return learners.map((learner) => (
    <Card
      key={learner.model}
      title={
        <>
          {learner.title}: <code>{learner.model}</code>
        </>
      }
      about={`${about} Beside the reward, dots are validations and dashes are random play.`}
    >
      {[hindrance ?? [], learner.diagnoses].flat().map((trouble) => (
        <Problem key={trouble}>{trouble}</Problem>
      ))}
      <Curves {...learner} />
      {learner.pool && <Pool pool={learner.pool} monitor={monitor} />}
    </Card>
  ));
}
