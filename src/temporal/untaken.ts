// Runs that were started on a shared Temporal server while no worker was up. The workspace knows nothing of them yet.

import { configuredTemporal, TASK_QUEUE, type TemporalAddress, temporalClient, troubleWith } from './client.js';

/** A history with no more than this has only been started, and has had its first task scheduled. */
const UNTOUCHED_EVENTS = 2;

/** Each goes by its workflow's id until a worker takes it. */
export async function untakenRuns(): Promise<{ run_id: string; workflow: string; started_at: string }[]> {
  const server = configuredTemporal();
  if (!server || (await troubleWith(server))) return [];
  await using client = await temporalClient(server);
  const runs = [];
  const query = `ExecutionStatus = 'Running' AND TaskQueue = '${TASK_QUEUE}'`;
  for await (const { workflowId, type, startTime, parentExecution } of client.workflow.list({ query })) {
    if (parentExecution || ['shards', 'ranks'].includes(type)) continue;
    const { historyLength } = await client.workflow.getHandle(workflowId).describe();
    if (historyLength <= UNTOUCHED_EVENTS)
      runs.push({ run_id: workflowId, workflow: type, started_at: startTime.toISOString() });
  }
  return runs;
}

/** A request to cancel would itself wait for a worker. */
export async function withdraw(workflowId: string): Promise<void> {
  await using client = await temporalClient(configuredTemporal() as TemporalAddress);
  await client.workflow.getHandle(workflowId).terminate('Cancelled before a worker took it');
}
