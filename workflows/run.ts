import {
  ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  ChildWorkflowFailure,
  isCancellation,
  workflowInfo,
} from '@temporalio/workflow';
import type { RunOutcome } from '../src/runs/history.js';
import type { Run, WorkflowName } from '../src/runs/request.js';
import { activities, checkOn } from './activities.js';
import { showRun } from './visibility.js';

const SCHEDULED_BY = { name: 'TemporalScheduledById', type: 'KEYWORD' } as const;

/** Makes a workflow that checks its input, and records in the workspace that it started and how it ended. */
export function defineRun<Workflow extends WorkflowName, Result extends object>(
  workflow: Workflow,
  body: (run: Run<Workflow>) => Promise<Result>,
): (input?: unknown) => Promise<Result & { run_id: string }> {
  return async (input) => {
    const { workflowId, firstExecutionRunId, typedSearchAttributes } = workflowInfo();
    const defaultId = `${workflowId.replace(/\W+/g, '-').replace(/^-/, '').slice(0, 100)}-${firstExecutionRunId.slice(-8)}`;
    const shown = showRun();
    const opened = await activities.openRun(workflow, input, defaultId, typedSearchAttributes.get(SCHEDULED_BY));
    shown.opened(opened);
    const run = opened.run as Run<Workflow>;
    // Beside the run, so that no stage ever waits for a tracker. It ends once the run's outcome is recorded.
    const tracking = run.config.trackers && workflow !== 'sweep' ? activities.track(run).catch(() => {}) : undefined;
    try {
      await activities.preflight(run);
      await checkOnOtherQueues(run);
      const result = { run_id: run.id, ...(await body(run)) };
      shown.closed(await activities.closeRun(run.id, { status: 'finished', result }, run.workspace));
      return result;
    } catch (error) {
      await CancellationScope.nonCancellable(async () =>
        shown.closed(await activities.closeRun(run.id, outcomeOf(error as Error), run.workspace)),
      );
      throw error;
    } finally {
      await tracking;
    }
  };
}

async function checkOnOtherQueues(run: Run): Promise<void> {
  const { agents, task_queues } = run.config;
  for (const kind of ['training', 'serving'] as const) {
    const queue = task_queues[kind];
    if (queue) await checkOn(queue, (there) => there.checkMachine(run, kind));
  }
  if (task_queues.serving && Object.keys(agents).length > 0)
    await checkOn(task_queues.serving, (there) => there.checkAgents(run));
}

/** What an activity or a child workflow failed with. */
const causeOf = (error: Error): Error =>
  (error instanceof ActivityFailure || error instanceof ChildWorkflowFailure) && error.cause
    ? causeOf(error.cause)
    : error;

export const typeOf = (error: Error): string | null | undefined => {
  const cause = causeOf(error);
  return cause instanceof ApplicationFailure ? cause.type : undefined;
};

export function outcomeOf(error: Error): Extract<RunOutcome, { error: string }> {
  const [cause, type] = [causeOf(error), typeOf(error)];
  if (isCancellation(cause) || type === 'RunCancelled') return { status: 'cancelled', error: 'It was cancelled.' };
  return { status: type === 'InputError' ? 'failed' : 'stopped', error: cause.message };
}

/** The run, once some of its own models are known. */
export const withModels = (run: Run, models: Run['config']['use']): Run => ({
  ...run,
  config: { ...run.config, use: { ...run.config.use, ...models } },
});
