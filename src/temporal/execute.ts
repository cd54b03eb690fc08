import { randomUUID } from 'node:crypto';
import { once, setMaxListeners } from 'node:events';
import { mkdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { ServiceError, WorkflowFailedError } from '@temporalio/client';
import { digest } from '../lib/digest.js';
import { InputError, Interrupted, messageOf, RunCancelled, RunStopped } from '../lib/errors.js';
import { INTERRUPTED, readRun, recordOutcome, recordStart, workflowCode } from '../runs/history.js';
import { resumeCommand } from '../runs/outline.js';
import { inputOf, type Run } from '../runs/request.js';
import type { Workspace } from '../store/workspace.js';
import { configuredTemporal, TASK_QUEUE, type TemporalAddress, temporalClient, troubleWith } from './client.js';
import { acquireLock, findWorker } from './presence.js';
import { temporalServer } from './server.js';

/** Whoever waits for a run, such as a terminal. */
export interface Watcher {
  note(message: string): void;
  /** Called once the run is recorded, and disposed of when it ends. Aborting `interrupt` stops the run. */
  watch(): Disposable & { interrupt: AbortSignal };
}

/**
 * Carries a run, new or unfinished, to its end. It goes to the workspace's worker if one is up. Otherwise
 * it gets a worker and queue of its own, so that no other unfinished run resumes and spends money.
 * With `unlessLive`, a run that is still going is left alone, and gives undefined.
 */
export async function execute(
  workspace: Workspace,
  run: Run,
  { note, watch }: Watcher,
  { unlessLive = false } = {},
): Promise<unknown> {
  await checkQueues(workspace, run, note);
  const folder = workspace.path('runs', run.id);
  mkdirSync(folder, { recursive: true });
  await using lease = await acquireLock(`${folder}/command`);
  if (!lease && unlessLive) return undefined;
  if (!lease) throw new RunStopped(`Another command is carrying out run ${run.id}.`);
  const earlier = readRun(workspace, run.id);
  // On a shared server, the execution of a copied run's original may still be under way.
  const copied = (earlier?.workspace ?? workspace.location) !== workspace.location;
  const workflowId = copied ? `${run.id}@${digest(workspace.location)}` : (earlier?.workflow_id ?? run.id);
  const shared = await findWorker(workspace);
  // Another version's execution may never go on, since these workflows need not replay its history.
  const sameCode = earlier !== undefined && earlier.workflow_code === workflowCode();
  if (unlessLive && sameCode && shared && (await isOnQueue(shared, workflowId, TASK_QUEUE))) return undefined;
  recordStart(workspace, { ...run, workspace: workspace.location }, { workflow_id: workflowId });
  using watched = watch();
  const { interrupt } = watched;
  if (shared) {
    // An execution that the worker is still running is joined, unless the run's budget has changed.
    const joins = sameCode && JSON.stringify(earlier?.limits) === JSON.stringify(run.limits);
    return await dispatch(workspace, run, { server: shared, taskQueue: TASK_QUEUE, workflowId, joins, interrupt });
  }
  // A worker's code takes over a second to load.
  const { withWorker } = await import('./worker.js');
  await using server = await temporalServer(folder, { note });
  // A new queue each time, or the worker would pick up the earlier execution's retries before it is replaced.
  const taskQueue = `${TASK_QUEUE}-${randomUUID()}`;
  return await withWorker(workspace, server, { taskQueue, isShared: false }, () =>
    dispatch(workspace, run, { server, taskQueue, workflowId, joins: false, interrupt }),
  );
}

async function checkQueues(workspace: Workspace, { config }: Run, note: Watcher['note']): Promise<void> {
  for (const queue of new Set(Object.values(config.task_queues))) {
    if (!queue || (await findWorker(workspace, queue))) continue;
    const remedy = `No worker has the task queue ${queue} yet: start makto worker --task-queue ${queue} on this workspace.`;
    if (!configuredTemporal()) throw new InputError(`task_queues needs a server in TEMPORAL_ADDRESS. ${remedy}`);
    note(`${remedy} Its stages will be queued.`);
  }
}

async function isOnQueue(server: TemporalAddress, workflowId: string, taskQueue: string): Promise<boolean> {
  await using client = await temporalClient(server);
  const execution = await client.workflow
    .getHandle(workflowId)
    .describe()
    .catch(() => undefined);
  return execution?.status.name === 'RUNNING' && execution.taskQueue === taskQueue;
}

interface Dispatch {
  server: TemporalAddress;
  taskQueue: string;
  workflowId: string;
  /** Whether to wait for an execution that is under way, rather than replace it. */
  joins: boolean;
  interrupt: AbortSignal;
}

async function dispatch(workspace: Workspace, run: Run, how: Dispatch): Promise<unknown> {
  const { server, taskQueue, workflowId, joins, interrupt } = how;
  await using client = await temporalClient(server);
  const watching = new AbortController();
  // The client leaves a listener behind for each long poll.
  setMaxListeners(0, watching.signal);
  try {
    // An execution on the private queue of a command that has exited would never progress, so it is replaced.
    const underWay = joins && (await isOnQueue(server, workflowId, taskQueue));
    const handle = await client.workflow.start(run.workflow, {
      workflowId,
      taskQueue,
      args: [{ ...inputOf(run), workspace: workspace.location }],
      // What an earlier execution finished is in the workspace, so a new one picks up at once where it stopped.
      workflowIdConflictPolicy: underWay ? 'USE_EXISTING' : 'TERMINATE_EXISTING',
    });
    const interrupted = async (): Promise<never> => {
      if (!interrupt.aborted) await once(interrupt, 'abort', { signal: watching.signal });
      if (taskQueue === TASK_QUEUE) await handle.terminate('Interrupted from the command line');
      throw new Interrupted(INTERRUPTED);
    };
    const result = client.withAbortSignal(watching.signal, () => handle.result());
    return await Promise.race([result, interrupted(), serverLost(server, watching.signal)]);
  } catch (error) {
    if (interrupt.aborted) {
      if (!readRun(workspace, run.id)?.outcome)
        recordOutcome(workspace, run.id, { status: 'stopped', error: INTERRUPTED });
      throw new Interrupted(INTERRUPTED);
    }
    if (error instanceof ServiceError)
      throw new RunStopped(`The Temporal server at ${server.address} failed: ${messageOf(error.cause ?? error)}`);
    if (!(error instanceof WorkflowFailedError)) throw error;
    const { outcome } = readRun(workspace, run.id) ?? {};
    if (outcome?.status === 'failed') throw new InputError(outcome.error);
    if (outcome?.status === 'cancelled')
      throw new RunCancelled(`Run ${run.id} was cancelled. To go on with it: ${resumeCommand(workspace, run)}`);
    throw new RunStopped(outcome?.status === 'stopped' ? outcome.error : (error.cause?.message ?? error.message));
  } finally {
    watching.abort();
  }
}

/** The client would wait for ever on a server that has gone. */
async function serverLost(server: TemporalAddress, signal: AbortSignal): Promise<never> {
  for (let misses = 0; misses < 6; misses = (await troubleWith(server)) ? misses + 1 : 0)
    await sleep(5000, undefined, { signal });
  throw new RunStopped(`The Temporal server at ${server.address} has stopped answering.`);
}
