import { groupBy, uniq } from 'es-toolkit';
import { LRUCache } from 'lru-cache';
import { compareRuns, type RunComparison } from '../../runs/comparison/compare.js';
import { errorOf, readRun, type StoredRun } from '../../runs/history.js';
import { readMonitor } from '../../runs/monitor.js';
import type { Run } from '../../runs/request.js';
import { runsOf } from '../../runs/sweep-runs.js';
import type { Workspace } from '../../store/workspace.js';
import { trainingOf } from './curves.js';
import { progressOf } from './stages.js';

export type SweepPage = Awaited<ReturnType<typeof sweepPage>>;

/** One metric of one stage of one run. */
export interface Curve {
  stage: string;
  metric: string;
  model: string;
  variant: string;
  seed: number;
  points: { step: number; value: number }[];
}

/** Fewer than for one run, or the lines' noise would hide one another. */
const POINTS = 40;

/** The page asks every second or two, and these change only when a run ends. */
const comparisons = new LRUCache<string, RunComparison>({ max: 8 });
const finishedCurves = new LRUCache<string, Curve[]>({ max: 1024 });

async function curvesOf(workspace: Workspace, run: StoredRun): Promise<Curve[]> {
  const key = workspace.path(run.id);
  const known = finishedCurves.get(key);
  if (known) return known;
  const whose = { variant: run.sweep?.variant as string, seed: run.config.seed };
  const offline = progressOf(workspace, run).models.flatMap((model) =>
    trainingOf(workspace, model, POINTS).curves.map((curve) => ({
      stage: model.split('-')[0] as string,
      model,
      ...whose,
      ...curve,
    })),
  );
  const online = ((await readMonitor(workspace, run))?.learners ?? []).flatMap(({ model, curves }) =>
    Object.entries(curves).map(([metric, points]) => ({
      stage: 'grpo',
      metric,
      model,
      ...whose,
      points: points.map(({ update, value }) => ({ step: update, value })),
    })),
  );
  if (run.status === 'finished') finishedCurves.set(key, [...offline, ...online]);
  return [...offline, ...online];
}

export async function sweepPage(workspace: Workspace, sweep: Run<'sweep'>) {
  const planned = runsOf(sweep).map((run) => ({ ...run, stored: readRun(workspace, run.id) }));
  const runs = planned.map(({ id, config, sweep: part, stored }) => ({
    run_id: id,
    variant: part?.variant as string,
    seed: config.seed,
    status: stored?.status,
    error: stored && errorOf(stored),
    stage:
      stored?.status === 'running'
        ? progressOf(workspace, stored).stages.find(({ state }) => state === 'running')
        : undefined,
  }));
  const key = JSON.stringify([workspace.path(sweep.id), runs.map(({ status }) => status)]);
  const comparison = comparisons.get(key) ?? (await compareRuns(workspace, [sweep.id]));
  comparisons.set(key, comparison);
  const curves = (
    await Promise.all(planned.flatMap(({ stored }) => (stored ? [curvesOf(workspace, stored)] : [])))
  ).flat();
  // A model that several variants share is drawn once.
  const distinct = Object.values(groupBy(curves, ({ model, metric }) => `${model} ${metric}`)).map((same) => ({
    ...(same[0] as Curve),
    shared_by: uniq(same.map(({ variant }) => variant)),
  }));
  return { variants: sweep.args.variants.map(({ name }) => name), runs, comparison, curves: distinct };
}
