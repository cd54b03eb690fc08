import type { ReactNode } from 'react';
import { count, money } from '../../../lib/figures.js';
import type { RunStatus } from '../../../runs/history.js';
import { costText, spendingNotes } from '../../../runs/wording.js';
import { when } from '../../../skins/words.js';
import type { RunPage } from '../../data/runs.js';
import { useApi } from '../api.js';
import { Bar } from '../parts/bars.js';
import { CancelRun } from '../parts/cancel-run.js';
import { Card } from '../parts/card.js';
import { FiguresCard } from '../parts/figures-card.js';
import { GenerationsGrid } from '../parts/generations.js';
import { Heading } from '../parts/heading.js';
import { IdLink } from '../parts/links.js';
import { Loaded, Problem } from '../parts/loaded.js';
import { Status } from '../parts/status.js';
import { EpisodesCard } from './run-episodes.js';
import { MonitorCards } from './run-monitor.js';
import { EvaluationCard, TrainingCard } from './run-results.js';
import { Stages } from './run-stages.js';
import { SweepCards } from './run-sweep.js';

const ADVICE: Partial<Record<RunStatus, string>> = {
  stopped: 'Its finished work is kept. To go on:',
  interrupted: 'Nothing is working on this run: its process has gone. Its finished work is kept. To go on:',
  cancelled: 'Its finished work is kept. To go on after all:',
  failed:
    'Correct that and run it again. Unless people played, keep its seed, so that its finished work is reused. To try it again as it is:',
};

type SpendingProps = {
  name: string;
  spent: number;
  limit: number | undefined;
  show(value: number): string;
  text?: string;
};

function Spending({ name, spent, limit, show, text = show(spent) }: SpendingProps): ReactNode {
  return (
    <div className="card figure">
      <span className="quiet">{name}</span>
      <strong>{text}</strong>
      <span className="quiet">{limit === undefined ? 'no limit' : `of ${show(limit)}`}</span>
      {limit !== undefined && (
        <Bar share={limit > 0 ? spent / limit : 1} tone={spent >= 0.9 * limit ? 'warn' : 'accent'} />
      )}
    </div>
  );
}

function Run({ run, refresh }: { run: RunPage; refresh(): Promise<unknown> }): ReactNode {
  const { run_id, name, part_of, sweep, status, spent, limits, generations, planned_generations } = run;
  const isLive = status === 'running' || status === 'queued';
  const generation =
    planned_generations &&
    `Generation ${Math.min(generations.length + 1, planned_generations)} of ${planned_generations}.`;
  return (
    <>
      <Heading
        title={name ?? run_id}
        about={
          <>
            <Status of={status} /> Started {when(run.started_at)} · {run.config_name}
            {part_of && (
              <>
                , as “{part_of.variant}” in <IdLink id={part_of.id} href={`/runs/${part_of.id}`} />
              </>
            )}
          </>
        }
      >
        {isLive && (
          <CancelRun id={run_id} onDone={refresh}>
            {part_of || sweep ? 'Cancel sweep' : 'Cancel run'}
          </CancelRun>
        )}
      </Heading>
      {ADVICE[status] && (
        <Problem>
          {run.error && (
            <p>
              <strong>{run.error}</strong>
            </p>
          )}
          <p>
            {ADVICE[status]} <code>{run.resume}</code>
          </p>
        </Problem>
      )}
      {!part_of && (
        <div className="figures">
          <Spending name="Calls" spent={spent.calls} limit={limits.max_calls} show={count} />
          <Spending name="Tokens" spent={spent.tokens} limit={limits.max_total_tokens} show={count} />
          <Spending name="Cost" spent={spent.dollars} limit={limits.max_cost} show={money} text={costText(spent)} />
        </div>
      )}
      {!part_of && !isLive && spendingNotes(spent).length > 0 && (
        <p className="quiet">{spendingNotes(spent).join(' ')}</p>
      )}
      {sweep ? (
        <SweepCards {...sweep} />
      ) : (
        <Card title="Stages" about={generation}>
          <Stages stages={run.stages} />
        </Card>
      )}
      {generations.length > 0 && (
        <Card title="Generations" about="Each candidate against the champion of its day.">
          <GenerationsGrid generations={generations} />
        </Card>
      )}
      {run.monitor && <MonitorCards {...run.monitor} />}
      {run.by_episode.map((curves) => (
        <EpisodesCard key={curves.batch} {...curves} />
      ))}
      {run.figures.map((figures) => (
        <FiguresCard key={figures.title} {...figures} />
      ))}
      {run.evaluations.map((metrics) => (
        <EvaluationCard
          key={`${metrics[0]?.batch_id} ${metrics[0]?.evaluated_at}`}
          metrics={metrics}
          isSolo={run.by_episode.length > 0}
        />
      ))}
      {run.trainings.map((training) => (
        <TrainingCard key={training.model} {...training} />
      ))}
      <details className="card">
        <summary>Settings</summary>
        <pre>{run.config ?? 'Hidden while people are playing, since the seed deals the roles.'}</pre>
      </details>
    </>
  );
}

const untilFinished = (run: RunPage | undefined): number => (run?.status === 'finished' ? 0 : 1500);

export function RunView({ id }: { id: string }): ReactNode {
  const answer = useApi<RunPage>(`/runs/${id}`, { refreshInterval: untilFinished });
  return <Loaded from={answer}>{(run) => <Run run={run} refresh={() => answer.mutate()} />}</Loaded>;
}
