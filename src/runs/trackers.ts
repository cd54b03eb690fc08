import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { omit } from 'es-toolkit';
import { dotted } from '../config/sweep.js';
import { messageOf } from '../lib/errors.js';
import { writeJson } from '../lib/json.js';
import { packagePath } from '../lib/package.js';
import { startChild } from '../runtime/child.js';
import { virtualEnvironment } from '../runtime/python.js';
import { Reporter } from '../stage/log.js';
import { logFile, metricsFile } from '../stage/run-files.js';
import { labelOf } from '../store/names.js';
import type { Workspace } from '../store/workspace.js';
import { outcomeFile } from './history.js';
import { labelOfRun } from './products.js';
import type { Run } from './request.js';
import { ownerOf } from './sweep-runs.js';

const TITLES = { wandb: 'Weights & Biases', mlflow: 'MLflow' };
type Tracker = keyof typeof TITLES;

const RETRY_MS = 5000;
/** How long a run that has ended waits for its trackers. */
const GRACE_MS = 45_000;

/** Sends a run's metrics to its trackers, beside the run and until it ends. Whatever goes wrong is only a warning. */
export async function track(workspace: Workspace, run: Run, signal: AbortSignal): Promise<void> {
  const report = new Reporter(logFile(workspace, ownerOf(run)), 'trackers');
  await using _lock = await workspace.lock(`track-${run.id}`, () => signal.throwIfAborted());
  const trackers = Object.keys(run.config.trackers ?? {}) as Tracker[];
  await Promise.all(
    trackers.map((tracker) =>
      sendTo(tracker, workspace, run, report, signal).catch((error) => {
        signal.throwIfAborted();
        report.warn(
          `${TITLES[tracker]} may lack some of this run: ${messageOf(error)}\nTo send it later: makto resume ${ownerOf(run)}`,
        );
      }),
    ),
  );
}

/** The sender asks the tracker how far it has got, so starting it again is all that an outage needs. */
async function sendTo(
  tracker: Tracker,
  workspace: Workspace,
  run: Run,
  report: Reporter,
  signal: AbortSignal,
): Promise<void> {
  const bin = await virtualEnvironment([`requirements-${tracker}.txt`], {
    note: (message) => report.note(message),
    signal,
  });
  const [folder, outcome] = [workspace.path('runs', run.id), outcomeFile(workspace, run.id)];
  const [job, log] = [join(folder, `${tracker}.json`), join(folder, `${tracker}.log`)];
  const { name, tags } = labelOfRun(workspace, run);
  writeJson(job, {
    run_id: run.id,
    name: name ?? (run.sweep ? `${run.sweep.variant}, seed ${run.config.seed}` : run.id),
    group: run.sweep ? (labelOf(workspace, run.sweep.id).name ?? run.sweep.id) : null,
    tags,
    config: dotted({ ...omit(run.config, ['sweep', 'trackers']), ...run.args }),
    settings: run.config.trackers?.[tracker],
    folder,
    metrics: metricsFile(workspace, run.id),
    outcome,
  });
  const overdue = new AbortController();
  let endedAt: number | undefined;
  const watch = setInterval(() => {
    if (existsSync(outcome)) endedAt ??= Date.now();
    if (endedAt && Date.now() - endedAt > GRACE_MS) overdue.abort();
  }, 200);
  try {
    for (; ; await sleep(RETRY_MS, undefined, { signal })) {
      const isLastTry = existsSync(outcome);
      const sender = startChild(join(bin, 'python'), ['-m', 'makto_native.trackers', tracker, job], {
        log,
        env: { PYTHONPATH: packagePath('native') },
        signal: AbortSignal.any([signal, overdue.signal]),
      });
      const { code } = await sender.exited;
      signal.throwIfAborted();
      if (overdue.signal.aborted) throw new Error(`it did not answer in time. See ${log}`);
      if (code === 0) return;
      if (isLastTry) throw new Error(`its client failed. See ${log}`);
      report.warn(`${TITLES[tracker]} is not taking this run's metrics, and will be tried again. See ${log}`);
    }
  } finally {
    clearInterval(watch);
  }
}
