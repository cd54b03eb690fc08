import {
  ActivityFailure,
  ApplicationFailure,
  proxyActivities,
  TimeoutFailure,
  workflowInfo,
} from '@temporalio/workflow';
import type { Activities } from '../activities/index.js';
import { gpuQueueOf } from '../src/runs/progress.js';
import type { Run } from '../src/runs/request.js';

/** The stages that may need a GPU, and which of a config's `task_queues` takes each. */
const QUEUES: Partial<Record<keyof Activities, keyof Run['config']['task_queues']>> = {
  train: 'training',
  trainOnline: 'training',
  demonstrate: 'serving',
  battle: 'serving',
  holdStudy: 'serving',
  extract: 'serving',
  verify: 'serving',
  evaluate: 'serving',
  evaluateTasks: 'serving',
  testOffline: 'serving',
  challenge: 'serving',
};

// A stage may take days, so the heartbeat is what notices a dead worker, and many may die on the way. A retry repeats
// no paid call. A stage that keeps failing by itself gives up long before the last attempt.
const on = (taskQueue: string | undefined, scheduleToStartTimeout?: '5 seconds' | '30 seconds') =>
  proxyActivities<Activities>({
    taskQueue,
    scheduleToStartTimeout,
    startToCloseTimeout: '365 days',
    heartbeatTimeout: '20 seconds',
    retry: { maximumAttempts: 1000, maximumInterval: '10 seconds' },
  });

const failedWith = (error: unknown): Error | undefined => (error instanceof ActivityFailure ? error.cause : undefined);

/** Runs an activity on the queue that its config names, or else on the workflow's own. It moves to a GPU if it asks to. */
async function route(name: keyof Activities, args: unknown[]): Promise<unknown> {
  const [run, kind] = [args[0] as Run, QUEUES[name]];
  const named = kind && run.config.task_queues[kind];
  const queue = named ?? workflowInfo().taskQueue;
  for (let withGpus = false; ; ) {
    // The workflow's own workers watch over the wait, so that the run shows as queued and can be cancelled.
    const isElsewhere = Boolean(named) || withGpus;
    if (isElsewhere) await on(undefined).waitForWorker(run, queue, withGpus);
    const there = isElsewhere ? on(withGpus ? gpuQueueOf(queue) : queue, '30 seconds') : on(undefined);
    try {
      return await Reflect.apply(there[name], undefined, args);
    } catch (error) {
      const cause = failedWith(error);
      if (cause instanceof ApplicationFailure && cause.type === 'NeedsGpus') withGpus = true;
      else if (!(cause instanceof TimeoutFailure && cause.timeoutType === 'SCHEDULE_TO_START')) throw error;
    }
  }
}

export const activities = new Proxy({} as Activities, {
  get:
    (_target, name: keyof Activities) =>
    (...args: unknown[]) =>
      route(name, args),
});

/** A worker that is not up yet is not waited for, since the stages before its own can go ahead. */
export async function checkOn(taskQueue: string, check: (activities: Activities) => Promise<void>): Promise<void> {
  for (const queue of [taskQueue, gpuQueueOf(taskQueue)]) {
    try {
      return await check(on(queue, '5 seconds'));
    } catch (error) {
      const cause = failedWith(error);
      if (cause instanceof TimeoutFailure) return;
      if (!(cause instanceof ApplicationFailure && cause.type === 'NeedsGpus')) throw error;
    }
  }
}
