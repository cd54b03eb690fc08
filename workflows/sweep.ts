import { ApplicationFailure, executeChild, workflowInfo } from '@temporalio/workflow';
import { runsOf } from '../src/runs/sweep-runs.js';
import { activities } from './activities.js';
import { defineRun, outcomeOf, typeOf } from './run.js';

const endsTheSweep = (failure: Error): boolean =>
  outcomeOf(failure).status === 'cancelled' || typeOf(failure) === 'BudgetSpent';

/** Each variant's pipeline on each seed, one after another. A stage that they share finds its output the second time. */
export const sweep = defineRun('sweep', async (request) => {
  const { workflowId, runId } = workflowInfo();
  const runs = runsOf(request);
  // So that a missing key or model shows now, and not hours later. That variant fails in its turn.
  for (const { config, sweep } of runs.slice(1, request.args.variants.length)) {
    await activities.preflight({ ...request, workflow: 'makto', config, args: {} }).catch(async (failure) => {
      if (endsTheSweep(failure)) throw failure;
      await activities.announce(
        request,
        `Warning: "${sweep?.variant}" cannot run as things stand: ${outcomeOf(failure).error}`,
      );
    });
  }
  const unfinished: { status: string; news: string }[] = [];
  for (const [index, { id, config, limits, workspace, sweep }] of runs.entries()) {
    const title = `"${sweep?.variant}" on seed ${config.seed}`;
    await activities.announce(request, `Run ${index + 1} of ${runs.length}, ${title}: ${id}`);
    try {
      await executeChild('makto', {
        workflowId: `${workflowId}/${index + 1}/${runId}`,
        args: [{ run_id: id, config, ...limits, workspace, sweep }],
      });
    } catch (failure) {
      const { status, error } = outcomeOf(failure as Error);
      if (endsTheSweep(failure as Error)) throw failure;
      const news = `${title} ${status}: ${error}`;
      unfinished.push({ status, news });
      await activities.announce(request, news);
    }
  }
  const stopped = unfinished.some(({ status }) => status === 'stopped');
  if (stopped || unfinished.length === runs.length) {
    const lines = unfinished.slice(0, 5).map(({ news }) => news);
    const others = unfinished.length < runs.length ? [`For the others' table: makto compare ${request.id}`] : [];
    const message = [`${unfinished.length} of ${runs.length} runs did not finish.`, ...lines, ...others].join('\n');
    throw ApplicationFailure.nonRetryable(message, stopped ? 'RunStopped' : 'InputError');
  }
  return {
    runs: runs.map(({ id }) => id),
    failed: unfinished.length,
    comparison: await activities.compareSweep(request),
  };
});
