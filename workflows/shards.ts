// Hands one stage's shards to its workers. They alone poll its task queue, and each asks only when it has room.

import { ActivityFailure, ApplicationFailure, condition, proxyActivities } from '@temporalio/workflow';
import type { ShardTicket } from '../src/stage/crew.js';

interface Handout {
  folder: string;
  count: number;
  taskQueue: string;
}

type ShardActivities = { takeShard(ticket: ShardTicket): Promise<void> };

/** Temporal advises no more pending activities than this. */
const MOST_PENDING = 500;
const TIMEOUTS = { startToCloseTimeout: '365 days', heartbeatTimeout: '20 seconds' } as const;

/** A shard whose worker fails, leaves or dies goes to another. If the stage cannot go on, it ends this workflow itself. */
export async function shards({ folder, count, taskQueue }: Handout): Promise<void> {
  const retry = { initialInterval: '200 ms', maximumInterval: '2 seconds' } as const;
  const { takeShard } = proxyActivities<ShardActivities>({ taskQueue, ...TIMEOUTS, retry });
  let next = 0;
  const lane = async (): Promise<void> => {
    while (next < count) await takeShard({ folder, shard: next++ });
  };
  await Promise.all(Array.from({ length: Math.min(count, MOST_PENDING) }, lane));
}

/** The ranks of one training, which cannot go on without each other. Returns why any of them failed. */
export async function ranks({ folder, count, taskQueue }: Handout): Promise<{ type: string; message: string }[]> {
  const options = {
    taskQueue,
    ...TIMEOUTS,
    scheduleToStartTimeout: '30 seconds',
    retry: { maximumAttempts: 1 },
  } as const;
  const { takeShard } = proxyActivities<ShardActivities>(options);
  const failures: { type: string; message: string }[] = [];
  let ended = 0;
  for (let shard = 0; shard < count; shard++) {
    takeShard({ folder, shard })
      .catch((error) => {
        const cause = (error instanceof ActivityFailure && error.cause) || error;
        failures.push({ type: (cause instanceof ApplicationFailure && cause.type) || 'Lost', message: cause.message });
      })
      .finally(() => ended++);
  }
  await condition(() => ended === count || failures.length > 0);
  // A rank's exception may come of another's death, which takes a heartbeat's timeout to show.
  await condition(() => ended === count || failures.some(({ type }) => type !== 'RunStopped'), '25 seconds');
  return failures;
}
