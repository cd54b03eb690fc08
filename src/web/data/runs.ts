import { groupBy, sortBy } from 'es-toolkit';
import { stringify } from 'yaml';
import type { EpisodeCurve } from '../../evaluation/episodes.js';
import type { Evaluation } from '../../evaluation/evaluate.js';
import type { Generation } from '../../evaluation/promotion.js';
import type { TaskEvaluation } from '../../evaluation/report.js';
import { type Figures, studyFigures, taskFigures, tournamentFigures } from '../../evaluation/tables.js';
import type { Tournament } from '../../evaluation/tournament.js';
import { errorOf, readRun, readRuns, type StoredRun } from '../../runs/history.js';
import { readMonitor } from '../../runs/monitor.js';
import { outlineOf, resumeCommand } from '../../runs/outline.js';
import { isSweep } from '../../runs/sweep-runs.js';
import type { Row } from '../../store/tables.js';
import type { Workspace } from '../../store/workspace.js';
import { hidesRoles } from '../play/tables.js';
import { trainingOf } from './curves.js';
import { type Page, type Paging, pageOf, sliceOf } from './paging.js';
import { progressOf } from './stages.js';
import { sweepPage } from './sweeps.js';

export type RunLine = ReturnType<typeof lineOf>;
export type RunPage = NonNullable<Awaited<ReturnType<typeof runPage>>>;

function lineOf(workspace: Workspace, run: StoredRun) {
  const { sweep, seed: _seed, ...outline } = outlineOf(workspace, run);
  return {
    ...outline,
    part_of: sweep,
    error: errorOf(run),
    stage:
      run.status === 'running' ? progressOf(workspace, run).stages.find(({ state }) => state === 'running') : undefined,
  };
}

export function listRuns(workspace: Workspace, paging: Paging): Page<RunLine> {
  const runs = readRuns(workspace)
    .filter(({ sweep }) => !sweep)
    .reverse();
  const lines = sliceOf(runs, paging).map((run) => lineOf(workspace, run));
  return pageOf(lines, runs.length, paging);
}

function episodeCurvesOf({ outcome }: StoredRun): { batch: string; candidate: string; curves: EpisodeCurve[] }[] {
  if (outcome?.status !== 'finished') return [];
  const result = outcome.result as Evaluation & { evaluations?: Evaluation[] };
  return (result.evaluations ?? [result]).flatMap(({ batch, candidate, by_episode: curves }) =>
    curves ? [{ batch, candidate, curves }] : [],
  );
}

/** The tables that a command prints, and that no other card has. */
function figuresOf({ workflow, outcome }: StoredRun): Figures[] {
  if (outcome?.status !== 'finished') return [];
  const { result } = outcome;
  if (workflow === 'tournament') return tournamentFigures(result as Tournament);
  if (workflow === 'study') return studyFigures(result as Parameters<typeof studyFigures>[0]);
  const { candidate, summary } = result as TaskEvaluation;
  return workflow === 'evaluateTasks' ? [taskFigures(candidate, summary)] : [];
}

export async function runPage(workspace: Workspace, id: string) {
  const run = readRun(workspace, id);
  if (!run) return undefined;
  const { stages, models } = progressOf(workspace, run);
  const metrics = await workspace.query<Row<'evaluations'>>('FROM evaluations WHERE run_id = $id', { id });
  const evaluations = Object.values(groupBy(metrics, ({ evaluated_at, batch_id }) => evaluated_at + batch_id));
  return {
    ...lineOf(workspace, run),
    stages,
    resume: resumeCommand(workspace, run),
    figures: figuresOf(run),
    sweep: isSweep(run) ? await sweepPage(workspace, run) : undefined,
    trainings: models.map((model) => trainingOf(workspace, model)).reverse(),
    monitor: await readMonitor(workspace, run),
    by_episode: episodeCurvesOf(run),
    planned_generations: run.workflow === 'makto' ? run.config.generations : null,
    generations: await workspace.query<Generation>('FROM generations WHERE run_id = $id', { id }),
    // Offline tests come last.
    evaluations: sortBy(evaluations, [([first]) => Number(first?.metric.startsWith('offline'))]),
    // Withheld while people play, since the seed deals the roles.
    config: hidesRoles(workspace, run) ? undefined : stringify(run.config, { aliasDuplicateObjects: false }),
  };
}
