import {
  type Client,
  ScheduleAlreadyRunning,
  type ScheduleHandle,
  ScheduleNotFoundError,
  ScheduleOverlapPolicy,
  ServiceError,
} from '@temporalio/client';
import prettyMs from 'pretty-ms';
import { InputError, messageOf, RunStopped } from '../lib/errors.js';
import { FRESH_SEED, type Run } from '../runs/request.js';
import type { Workspace } from '../store/workspace.js';
import { configuredTemporal, TASK_QUEUE, type TemporalAddress, temporalClient } from './client.js';
import { acquireLock, findWorker } from './presence.js';
import { temporalServer } from './server.js';

/** A firing that was missed by more than this, while the server was down, is skipped to avoid a surprise cost. */
const CATCH_UP = '10 minutes';

/** Schedules live in the long-lived worker's server. With no worker up, that server is started for the moment. */
export async function withScheduleClient<Result>(
  workspace: Workspace,
  note: (message: string) => void,
  id: string,
  use: (schedules: Client['schedule'], served: boolean) => Promise<Result>,
): Promise<Result> {
  const shared = await findWorker(workspace);
  const embedded = !shared && !configuredTemporal();
  await using lease = embedded ? await acquireLock(workspace.path('tmp', 'temporal')) : undefined;
  if (embedded && !lease)
    throw new RunStopped(`The Temporal server of ${workspace.root} is starting or busy: try again.`);
  await using server = shared ? undefined : await temporalServer(workspace.path('temporal'), { note });
  await using client = await temporalClient((shared ?? server) as TemporalAddress);
  try {
    return await use(client.schedule, shared !== undefined);
  } catch (error) {
    if (error instanceof ScheduleNotFoundError)
      throw new InputError(`There is no schedule "${id}": makto schedule list shows them`);
    if (error instanceof ScheduleAlreadyRunning)
      throw new InputError(`There is already a schedule "${id}": delete it first`);
    // The client reports an argument that the server refuses as a TypeError.
    if (error instanceof ServiceError || error instanceof TypeError)
      throw new InputError(`Temporal refused: ${messageOf(error.cause ?? error).replace(/^\d+ [A-Z_]+: /, '')}`);
    throw error;
  }
}

export interface Timing {
  cron?: string;
  /** In milliseconds. */
  every?: number;
  timezone?: string;
  paused?: boolean;
}

export function scheduleRun(
  schedules: Client['schedule'],
  id: string,
  run: Run,
  { cron, every, timezone, paused }: Timing,
): Promise<ScheduleHandle> {
  return schedules.create({
    scheduleId: id,
    spec: cron ? { cronExpressions: [cron], timezone } : { intervals: [{ every: every as number }] },
    action: {
      type: 'startWorkflow',
      workflowType: run.workflow,
      workflowId: id,
      taskQueue: TASK_QUEUE,
      // An extraction keeps its seed, so that a game which was held out once stays held out.
      args: [
        { config: run.config, ...run.args, ...run.limits, ...(run.workflow !== 'extraction' && { seed: FRESH_SEED }) },
      ],
    },
    policies: { overlap: ScheduleOverlapPolicy.SKIP, catchupWindow: CATCH_UP },
    state: { paused },
    memo: { when: cron ? `${cron} (${timezone ?? 'UTC'})` : `every ${prettyMs(every as number)}` },
  });
}
