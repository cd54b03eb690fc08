import {
  type Client,
  ScheduleAlreadyRunning,
  type ScheduleDescription,
  ScheduleNotFoundError,
  ScheduleOverlapPolicy,
  ServiceError,
} from '@temporalio/client';
import prettyMs from 'pretty-ms';
import { meaningOf } from '../agents/entrant.js';
import { agentsIn } from '../arena/seating.js';
import { InputError, messageOf, RunStopped } from '../errors.js';
import { checkPipeline } from '../runs/preflight.js';
import { FRESH_SEED, newRunId, parseRequest, type Run, type WorkflowName } from '../runs/request.js';
import { configuredTemporal, TASK_QUEUE, type TemporalAddress, temporalClient } from '../runtime/temporal-client.js';
import { temporalServer } from '../runtime/temporal-server.js';
import { Workspace } from '../store/workspace.js';
import { type Options, print } from './options.js';
import { findWorker, hold } from './presence.js';
import { say } from './progress.js';
import { startRun } from './start.js';
import { table } from './tables.js';

/** A firing that was missed by more than this, while the server was down, is skipped: nobody expects its bill. */
const CATCH_UP = '10 minutes';

/** Schedules live in the long-lived worker's server. With no worker up, that server is started for the moment. */
async function withSchedules<Result>(
  options: Options,
  id: string,
  use: (schedules: Client['schedule'], served: boolean) => Promise<Result>,
): Promise<Result> {
  const workspace = Workspace.create(options.workspace);
  const shared = await findWorker(workspace);
  const embedded = !shared && !configuredTemporal();
  await using lease = embedded ? await hold(workspace.path('tmp', 'temporal')) : undefined;
  if (embedded && !lease)
    throw new RunStopped(`The Temporal server of ${workspace.root} is starting or busy: try again.`);
  await using server = shared ? undefined : await temporalServer(workspace.path('temporal'), { note: say });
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

const outline = ({ scheduleId, action, state, info, memo }: ScheduleDescription) => ({
  schedule_id: scheduleId,
  workflow: action.workflowType,
  when: String(memo?.when ?? ''),
  paused: state.paused,
  next_at: state.paused ? null : (info.nextActionTimes[0]?.toISOString() ?? null),
  fired: info.numActionsTaken,
  skipped: info.numActionsSkippedOverlap,
  running: info.runningActions.length > 0,
});

function report(
  options: Options,
  schedules: ScheduleDescription[],
  value: (all: object[]) => unknown,
  served: boolean,
): void {
  const all = schedules.map(outline);
  const rows = all.map(({ schedule_id, workflow, when, paused, running, next_at, fired, skipped }) => [
    schedule_id,
    workflow === 'makto' ? 'run' : workflow,
    when,
    [paused ? 'paused' : 'active', running && 'running'].filter(Boolean).join(', '),
    next_at?.replace(/\.\d+/, '') ?? '',
    fired,
    skipped,
  ]);
  print(options, value(all), () =>
    all.length > 0
      ? table(['schedule', 'command', 'when', 'state', 'next', 'fired', 'skipped'], rows)
      : 'There are no schedules.',
  );
  if (!served && all.some(({ paused }) => !paused))
    say('No worker is up. Schedules fire only while makto worker runs on this workspace.');
}

interface Timing {
  cron?: string;
  /** In milliseconds. */
  every?: number;
  timezone?: string;
  paused?: boolean;
}

export async function createSchedule(id: string, run: Run, options: Options & Timing): Promise<void> {
  const { cron, every, timezone, paused } = options;
  if (!/^\w[\w.-]{0,59}$/.test(id))
    throw new InputError(`"${id}": name a schedule with up to 60 letters, digits, dots and dashes`);
  if (!cron === !every) throw new InputError('Say when it fires with either --cron or --every');
  if (timezone && !cron) throw new InputError('--timezone is for --cron');
  if (run.workflow === 'makto') await checkPipeline(Workspace.open(options.workspace), run.config);
  else for (const agent of agentsIn(run.config.battle.seating)) meaningOf(run.config, agent);
  await withSchedules(options, id, async (schedules, served) => {
    const handle = await schedules.create({
      scheduleId: id,
      spec: cron ? { cronExpressions: [cron], timezone } : { intervals: [{ every: every as number }] },
      action: {
        type: 'startWorkflow',
        workflowType: run.workflow,
        workflowId: id,
        taskQueue: TASK_QUEUE,
        args: [{ config: run.config, ...run.limits, seed: FRESH_SEED }],
      },
      policies: { overlap: ScheduleOverlapPolicy.SKIP, catchupWindow: CATCH_UP },
      state: { paused },
      memo: { when: cron ? `${cron} (${timezone ?? 'UTC'})` : `every ${prettyMs(every as number)}` },
    });
    report(options, [await handle.describe()], ([one]) => one, served);
  });
}

export const listSchedules = (options: Options): Promise<void> =>
  withSchedules(options, '', async (schedules, served) => {
    const found: ScheduleDescription[] = [];
    for await (const { scheduleId } of schedules.list()) {
      // The list lags, and may still hold one that was just deleted.
      const schedule = await schedules
        .getHandle(scheduleId)
        .describe()
        .catch((error) => {
          if (!(error instanceof ScheduleNotFoundError)) throw error;
        });
      if (schedule?.action.taskQueue === TASK_QUEUE) found.push(schedule);
    }
    report(
      options,
      found.sort((a, b) => a.scheduleId.localeCompare(b.scheduleId)),
      (all) => all,
      served,
    );
  });

export const setPaused = (id: string, paused: boolean, options: Options): Promise<void> =>
  withSchedules(options, id, async (schedules, served) => {
    const handle = schedules.getHandle(id);
    await (paused ? handle.pause() : handle.unpause());
    report(options, [await handle.describe()], ([one]) => one, served);
  });

export const deleteSchedule = (id: string, options: Options): Promise<void> =>
  withSchedules(options, id, async (schedules) => {
    await schedules.getHandle(id).delete();
    print(options, { schedule_id: id, deleted: true }, () => `${id} is deleted. Its runs and games are kept.`);
  });

/** With no worker to hand it to, the firing is carried out by this command. */
export async function triggerSchedule(id: string, options: Options): Promise<void> {
  const unserved = await withSchedules(options, id, async (schedules, served) => {
    const handle = schedules.getHandle(id);
    const { action, info } = await handle.describe();
    if (!served) return parseRequest(action.workflowType as WorkflowName, action.args?.[0], newRunId(id));
    if (info.runningActions.length > 0) throw new RunStopped(`${id} is still running, and never overlaps itself.`);
    await handle.trigger(ScheduleOverlapPolicy.SKIP);
    print(options, { schedule_id: id, triggered: true }, () => `${id} is triggered. makto runs shows it.`);
    return undefined;
  });
  if (unserved) await startRun(unserved, options);
}
