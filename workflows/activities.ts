import { ActivityFailure, proxyActivities, TimeoutFailure } from '@temporalio/workflow';
import type { Activities } from '../activities/index.js';
import type { Run } from '../src/runs/request.js';

/** The stages that may need a GPU, and which of a config's `task_queues` takes each. */
const QUEUES: Partial<Record<keyof Activities, keyof Run['config']['task_queues']>> = {
  train: 'training',
  trainOnline: 'training',
  demonstrate: 'serving',
  battle: 'serving',
  extract: 'serving',
  verify: 'serving',
  evaluate: 'serving',
  evaluateTasks: 'serving',
  testOffline: 'serving',
  challenge: 'serving',
};

// A stage may take days, so the heartbeat is what notices a dead worker, and many may die on the way. A retry repeats
// no paid call. A stage that keeps failing by itself gives up long before the last attempt.
const on = (taskQueue: string | undefined, scheduleToStartTimeout?: '5 seconds') =>
  proxyActivities<Activities>({
    taskQueue,
    scheduleToStartTimeout,
    startToCloseTimeout: '365 days',
    heartbeatTimeout: '20 seconds',
    retry: { maximumAttempts: 1000, maximumInterval: '10 seconds' },
  });

export const activities = new Proxy({} as Activities, {
  get(_target, name: keyof Activities) {
    const kind = QUEUES[name];
    return (...args: unknown[]) =>
      Reflect.apply(on((kind && (args[0] as Run).config.task_queues[kind]) ?? undefined)[name], undefined, args);
  },
});

/** A worker that is not up yet is not waited for, since the stages before its own can go ahead. */
export async function checkOn(taskQueue: string, check: (activities: Activities) => Promise<void>): Promise<void> {
  try {
    await check(on(taskQueue, '5 seconds'));
  } catch (error) {
    if (!(error instanceof ActivityFailure && error.cause instanceof TimeoutFailure)) throw error;
  }
}
