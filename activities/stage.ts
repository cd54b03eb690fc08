import { ApplicationFailure, Context } from '@temporalio/activity';
import { LRUCache } from 'lru-cache';
import type { LoadedConfig } from '../src/config/schema.js';
import { withPlugin } from '../src/config/schema.js';
import {
  ifThereIsRoom,
  isExpected,
  messageOf,
  NeedsGpus,
  RunCancelled,
  RunStopped,
  WorkerLeaving,
} from '../src/lib/errors.js';
import { isCancelled, limitsOf, newestAttempt, recordAttempt, recordHeartbeat } from '../src/runs/history.js';
import type { Stage } from '../src/runs/plan.js';
import type { RunProgress } from '../src/runs/progress.js';
import type { Run } from '../src/runs/request.js';
import { ownerOf } from '../src/runs/sweep-runs.js';
import { Budget } from '../src/stage/budget.js';
import type { StageContext } from '../src/stage/context.js';
import { keepSubtotal } from '../src/stage/ledger.js';
import { Reporter } from '../src/stage/log.js';
import { ledgerFile, logFile, metricsFile } from '../src/stage/run-files.js';
import type { Workspace } from '../src/store/workspace.js';
import type { Host, LeadingStage } from './host.js';
import { progressOf, tellWorkflows } from './progress.js';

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
    if (isExpected(error) || error instanceof NeedsGpus)
      throw ApplicationFailure.nonRetryable(error.message, error.name);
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
export type LogStage = Stage | 'preflight' | 'queue' | 'select' | 'tournament' | 'sweep';

/** What a stage has on each of its workers. */
export function stageTools(workspace: Workspace, run: Run, stage: string, { shared }: { shared: boolean }) {
  const owner = ownerOf(run);
  const report = new Reporter(logFile(workspace, run.id), stage, {
    sweepFile: run.sweep && logFile(workspace, owner),
    metricsFile: run.config.trackers && metricsFile(workspace, run.id),
  });
  const budget = new Budget(ledgerFile(workspace, owner), limitsOf(workspace, run), { shared });
  return { runId: run.id, sweepId: run.sweep?.id, scheduleId: run.schedule, workspace, report, budget };
}

type Work<Result> = (context: StageContext<LoadedConfig>, stage: LeadingStage) => Promise<Result>;

/** Runs a stage's work under a heartbeat, which also notices that its run was cancelled or that it was replaced. */
export function runStage<Result>(host: Host, run: Run, name: LogStage, work: Work<Result>): Promise<Result> {
  const { workspace } = host;
  const activity = Context.current();
  const owner = ownerOf(run);
  const halt = new AbortController();
  const { signal } = halt;
  const passOn = (): void => {
    const { reason } = activity.cancellationSignal;
    halt.abort(reason?.message === 'WORKER_SHUTDOWN' ? new WorkerLeaving('Its worker was told to stop.') : reason);
  };
  if (activity.cancellationSignal.aborted) passOn();
  else activity.cancellationSignal.addEventListener('abort', passOn);

  return classifyingErrors(async () => {
    refuseIfForeign(workspace, run.workspace);
    const tools = stageTools(workspace, run, name, { shared: host.isShared });
    const { report, budget } = tools;
    const attempt = recordAttempt(workspace, owner);
    let queued = false;
    const queuedFor = (reason: string | undefined): void => {
      queued = reason !== undefined;
      if (reason) report.warn(reason);
    };
    const beat = (): void => {
      let progress: RunProgress | undefined;
      try {
        // A worker that is cut off from Temporal learns of its successor only here.
        if (newestAttempt(workspace, owner)?.token !== attempt)
          throw new Error('A newer attempt has taken over this run');
        refuseIfCancelled(workspace, owner);
        ifThereIsRoom(() => {
          for (const id of new Set([run.id, owner])) recordHeartbeat(workspace, id, { queued });
          keepSubtotal(ledgerFile(workspace, owner));
          progress = progressOf(workspace, run, {
            status: queued ? 'queued' : 'running',
            stage: name,
            ...report.latest,
          });
          budget.limits = progress.limits;
          tellWorkflows(host, run, progress);
        });
      } catch (error) {
        halt.abort(error);
      }
      activity.heartbeat(progress);
    };
    const heartbeat = setInterval(beat, HEARTBEAT_MS);
    try {
      beat();
      signal.throwIfAborted();
      const stage = { run, name, attempt, signal, queuedFor };
      const crew = await host.lead(stage);
      if (name !== 'queue') report.start();
      return await work({ ...tools, config: withPlugin(run.config), signal, crew }, stage);
    } catch (error) {
      // An attempt that has been replaced knows less than its successor.
      if (newestAttempt(workspace, owner)?.token === attempt) report.halted();
      signal.throwIfAborted();
      if (!isExpected(error) && !(error instanceof NeedsGpus))
        report.warn(`Attempt ${activity.info.attempt} failed: ${messageOf(error)}`);
      throw error;
    } finally {
      clearInterval(heartbeat);
    }
  });
}
