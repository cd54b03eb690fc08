import { ApplicationFailure, Context } from '@temporalio/activity';
import { LRUCache } from 'lru-cache';
import type { LoadedConfig } from '../src/config/schema.js';
import { withPlugin } from '../src/config/schema.js';
import { ifThereIsRoom, isExpected, messageOf, RunCancelled, RunStopped } from '../src/lib/errors.js';
import { isCancelled, newestAttempt, recordAttempt, recordHeartbeat } from '../src/runs/history.js';
import type { Stage } from '../src/runs/plan.js';
import type { Run } from '../src/runs/request.js';
import { ownerOf } from '../src/runs/sweep-runs.js';
import { Budget, keepSubtotal } from '../src/stage/budget.js';
import type { StageContext } from '../src/stage/context.js';
import { Reporter } from '../src/stage/log.js';
import { ledgerFile, logFile, metricsFile } from '../src/stage/run-files.js';
import type { Workspace } from '../src/store/workspace.js';

const HEARTBEAT_MS = 1000;
/** An error that comes this often within this time is no passing trouble. */
const GIVE_UP = { failures: 6, ms: 600_000 };

/** By activity, when it failed on this worker. */
const failures = new LRUCache<string, number[]>({ max: 1024 });

/** Tells Temporal which errors a retry cannot mend. */
export async function classifyingErrors<Result>(work: () => Promise<Result>): Promise<Result> {
  const { workflowExecution, activityId } = Context.current().info;
  const key = `${workflowExecution?.runId}/${activityId}`;
  const recent = (failures.get(key) ?? []).filter((time) => Date.now() - time < GIVE_UP.ms);
  failures.delete(key);
  try {
    return await work();
  } catch (error) {
    if (isExpected(error)) throw ApplicationFailure.nonRetryable(error.message, error.name);
    if (recent.push(Date.now()) >= GIVE_UP.failures) throw ApplicationFailure.nonRetryable(messageOf(error));
    failures.set(key, recent);
    throw error;
  }
}

export function refuseIfForeign({ location }: Workspace, runsWorkspace: string | undefined): void {
  if ((runsWorkspace ?? location) !== location)
    throw new RunStopped(
      `This run belongs to ${runsWorkspace}, and a worker of ${location} took it. Give each workspace its own TEMPORAL_NAMESPACE.`,
    );
}

export function refuseIfCancelled(workspace: Workspace, id: string): void {
  if (isCancelled(workspace, id)) throw new RunCancelled('It was cancelled.');
}

/** The log also has lines from the short steps between stages. */
export type LogStage = Stage | 'preflight' | 'select' | 'tournament' | 'sweep';

/** Runs a stage's work under a heartbeat, which also notices that its run was cancelled or that it was replaced. */
export function runStage<Result>(
  workspace: Workspace,
  run: Run,
  stage: LogStage,
  work: (context: StageContext<LoadedConfig>) => Promise<Result>,
): Promise<Result> {
  const activity = Context.current();
  const owner = ownerOf(run);
  const report = new Reporter(logFile(workspace, run.id), stage, {
    sweepFile: run.sweep && logFile(workspace, owner),
    metricsFile: run.config.trackers && metricsFile(workspace, run.id),
  });
  const budget = new Budget(ledgerFile(workspace, owner), run.limits);
  const halt = new AbortController();
  const signal = AbortSignal.any([activity.cancellationSignal, halt.signal]);
  const beat = (attempt: string): void => {
    activity.heartbeat();
    try {
      // A worker that is cut off from Temporal learns of its successor only here.
      if (newestAttempt(workspace, owner)?.token !== attempt)
        throw new Error('A newer attempt has taken over this run');
      ifThereIsRoom(() => {
        for (const id of new Set([run.id, owner])) recordHeartbeat(workspace, id);
        keepSubtotal(ledgerFile(workspace, owner));
      });
      refuseIfCancelled(workspace, owner);
    } catch (error) {
      halt.abort(error);
    }
  };
  return classifyingErrors(async () => {
    refuseIfForeign(workspace, run.workspace);
    const attempt = recordAttempt(workspace, owner);
    const heartbeat = setInterval(beat, HEARTBEAT_MS, attempt);
    try {
      beat(attempt);
      signal.throwIfAborted();
      report.start();
      const origin = { runId: run.id, sweepId: run.sweep?.id, scheduleId: run.schedule };
      return await work({ ...origin, config: withPlugin(run.config), workspace, report, budget, signal });
    } catch (error) {
      halt.signal.throwIfAborted();
      if (!isExpected(error) && !signal.aborted)
        report.warn(`Attempt ${activity.info.attempt} failed: ${messageOf(error)}`);
      throw error;
    } finally {
      clearInterval(heartbeat);
    }
  });
}
