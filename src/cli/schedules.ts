import { type ScheduleDescription, ScheduleNotFoundError, ScheduleOverlapPolicy } from '@temporalio/client';
import { meaningOf } from '../agents/resolve.js';
import { agentsIn } from '../arena/seating.js';
import { withPlugin } from '../config/schema.js';
import { InputError, RunStopped } from '../lib/errors.js';
import { checkPipeline } from '../runs/preflight.js';
import { newRunId, parseRequest, type Run, type WorkflowName } from '../runs/request.js';
import { Workspace } from '../store/workspace.js';
import { TASK_QUEUE } from '../temporal/client.js';
import { scheduleRun, type Timing, withScheduleClient } from '../temporal/schedules.js';
import { type Options, print } from './options.js';
import { say } from './progress.js';
import { startRun } from './start.js';
import { tableOf } from './tables.js';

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

/** With --json, one schedule is printed as an object, and a list as an array. */
function report(options: Options, schedules: ScheduleDescription | ScheduleDescription[], served: boolean): void {
  const all = [schedules].flat().map(outline);
  const listing = tableOf(all, {
    schedule: (row) => row.schedule_id,
    command: (row) => ({ makto: 'run', extraction: 'extract' })[row.workflow] ?? row.workflow,
    when: (row) => row.when,
    state: (row) => `${row.paused ? 'paused' : 'active'}${row.running ? ', running' : ''}`,
    next: (row) => row.next_at?.replace(/\.\d+/, '') ?? '',
    fired: (row) => row.fired,
    skipped: (row) => row.skipped,
  });
  print(options, Array.isArray(schedules) ? all : all[0], () => (all.length > 0 ? listing : 'There are no schedules.'));
  if (!served && all.some(({ paused }) => !paused))
    say('No worker is up. Schedules fire only while makto worker runs on this workspace.');
}

export async function createSchedule(id: string, run: Run, options: Options & Timing): Promise<void> {
  const { cron, every, timezone } = options;
  if (!/^\w[\w.-]{0,59}$/.test(id))
    throw new InputError(`"${id}": name a schedule with up to 60 letters, digits, dots and dashes`);
  if (!cron === !every) throw new InputError('Say when it fires with either --cron or --every');
  if (timezone && !cron) throw new InputError('--timezone is for --cron');
  if (run.workflow === 'makto') await checkPipeline(Workspace.open(options.workspace), run);
  if (run.workflow === 'battle')
    for (const agent of agentsIn(run.config.battle.seating)) meaningOf(withPlugin(run.config), agent);
  await withScheduleClient(Workspace.create(options.workspace), say, id, async (schedules, served) => {
    const handle = await scheduleRun(schedules, id, run, options);
    report(options, await handle.describe(), served);
  });
}

export const listSchedules = (options: Options): Promise<void> =>
  withScheduleClient(Workspace.create(options.workspace), say, '', async (schedules, served) => {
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
    found.sort((a, b) => a.scheduleId.localeCompare(b.scheduleId));
    report(options, found, served);
  });

export const setPaused = (id: string, paused: boolean, options: Options): Promise<void> =>
  withScheduleClient(Workspace.create(options.workspace), say, id, async (schedules, served) => {
    const handle = schedules.getHandle(id);
    await (paused ? handle.pause() : handle.unpause());
    report(options, await handle.describe(), served);
  });

export const deleteSchedule = (id: string, options: Options): Promise<void> =>
  withScheduleClient(Workspace.create(options.workspace), say, id, async (schedules) => {
    await schedules.getHandle(id).delete();
    print(options, { schedule_id: id, deleted: true }, () => `${id} is deleted. Its runs and games are kept.`);
  });

/** With no worker to hand it to, the firing is carried out by this command. */
export async function triggerSchedule(id: string, options: Options): Promise<void> {
  const unserved = await withScheduleClient(Workspace.create(options.workspace), say, id, async (schedules, served) => {
    const handle = schedules.getHandle(id);
    const { action, info } = await handle.describe();
    if (!served)
      return parseRequest(
        action.workflowType as WorkflowName,
        { ...(action.args?.[0] as object), schedule: id },
        newRunId(id),
      );
    if (info.runningActions.length > 0) throw new RunStopped(`${id} is still running, and never overlaps itself.`);
    await handle.trigger(ScheduleOverlapPolicy.SKIP);
    print(options, { schedule_id: id, triggered: true }, () => `${id} is triggered. makto runs shows it.`);
    return undefined;
  });
  if (unserved) await startRun(unserved, options);
}
