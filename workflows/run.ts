import {
  ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  ChildWorkflowFailure,
  isCancellation,
  patched,
  workflowInfo,
} from '@temporalio/workflow';
import type { RunOutcome } from '../src/runs/history.js';
import type { Run, WorkflowName } from '../src/runs/request.js';
import { activities, checkAgentsOn } from './activities.js';

/** Makes a workflow that checks its input, and records in the workspace that it started and how it ended. */
export function defineRun<Workflow extends WorkflowName, Result extends object>(
  workflow: Workflow,
  body: (run: Run<Workflow>) => Promise<Result>,
): (input?: unknown) => Promise<Result & { run_id: string }> {
  return async (input) => {
    const { workflowId, firstExecutionRunId } = workflowInfo();
    const defaultId = `${workflowId.replace(/\W+/g, '-').replace(/^-/, '').slice(0, 100)}-${firstExecutionRunId.slice(-8)}`;
    const run = (await activities.openRun(workflow, input, defaultId)) as Run<Workflow>;
    try {
      await activities.preflight(run);
      const {
        agents,
        task_queues: { serving },
      } = run.config;
      if (serving && Object.keys(agents).length > 0 && patched('agents-checked-on-their-queue'))
        await checkAgentsOn(serving, run);
      const result = { run_id: run.id, ...(await body(run)) };
      await activities.closeRun(run.id, { status: 'finished', result });
      return result;
    } catch (error) {
      await CancellationScope.nonCancellable(() => activities.closeRun(run.id, outcomeOf(error as Error)));
      throw error;
    }
  };
}

function outcomeOf(error: Error): RunOutcome {
  if ((error instanceof ActivityFailure || error instanceof ChildWorkflowFailure) && error.cause)
    return outcomeOf(error.cause);
  const type = error instanceof ApplicationFailure ? error.type : undefined;
  if (isCancellation(error) || type === 'RunCancelled') return { status: 'cancelled', error: 'It was cancelled.' };
  return { status: type === 'InputError' ? 'failed' : 'stopped', error: error.message };
}

/** The run, once some of its own models are known. */
export const withModels = (run: Run, models: Run['config']['use']): Run => ({
  ...run,
  config: { ...run.config, use: { ...run.config.use, ...models } },
});
