import { ApplicationFailure, Context } from '@temporalio/activity';
import { type ActivitySlotInfo, type CustomSlotSupplier, Worker } from '@temporalio/worker';
import { once } from 'es-toolkit';
import PQueue from 'p-queue';
import { messageOf } from '../lib/errors.js';
import { untilAborted } from '../lib/signals.js';
import type { ShardTicket, TakeShard } from '../stage/crew.js';
import type { Link } from './link.js';

const HEARTBEAT_MS = 1000;

/** Lets a worker ask for a shard only once the last has said that there is room, so that none hoards them. */
class OneAtATime implements CustomSlotSupplier<ActivitySlotInfo> {
  readonly type = 'custom';
  readonly #line = new PQueue({ concurrency: 1 });
  #letNextIn = (): void => {};

  reserveSlot(_context: unknown, signal: AbortSignal): Promise<object> {
    return new Promise((grant, refuse) => {
      signal.addEventListener('abort', () => refuse(signal.reason), { once: true });
      this.#line.add(async () => {
        if (signal.aborted) return;
        await new Promise<void>((resolve) => {
          this.#letNextIn = resolve;
          grant({});
        });
      });
    });
  }

  tryReserveSlot = (): null => null;
  markSlotUsed = (): void => {};

  releaseSlot({ slotInfo }: { slotInfo?: ActivitySlotInfo }): void {
    // A poll that brought no shard.
    if (!slotInfo) this.letNextIn();
  }

  letNextIn(): void {
    this.#letNextIn();
  }
}

/** Takes shards from a task queue until it is disposed of, which halts those that are under way. */
export async function takeShards(link: Link, taskQueue: string, take: TakeShard): Promise<AsyncDisposable> {
  const slots = new OneAtATime();
  const underWay = new Set<Promise<void>>();
  const stop = new AbortController();
  const takeShard = async (ticket: ShardTicket): Promise<void> => {
    const activity = Context.current();
    const heartbeat = setInterval(() => activity.heartbeat(), HEARTBEAT_MS);
    const readyForMore = once(() => slots.letNextIn());
    const taken = take(ticket, { signal: AbortSignal.any([stop.signal, activity.cancellationSignal]), readyForMore });
    underWay.add(taken);
    try {
      await taken;
    } catch (error) {
      throw ApplicationFailure.retryable(messageOf(error), (error as Error).name);
    } finally {
      underWay.delete(taken);
      clearInterval(heartbeat);
      readyForMore();
    }
  };
  const unused = { type: 'fixed-size', numSlots: 2 } as const;
  const worker = await Worker.create({
    ...link.workerOptions,
    taskQueue,
    activities: { takeShard },
    tuner: {
      activityTaskSlotSupplier: slots,
      workflowTaskSlotSupplier: unused,
      localActivityTaskSlotSupplier: unused,
      nexusTaskSlotSupplier: unused,
    },
  });
  // Its own shutdown needs the server, which a worker that is cut off cannot reach. So only the process waits for that.
  link.inBackground(worker.runUntil(() => untilAborted(stop.signal)));
  return {
    async [Symbol.asyncDispose]() {
      stop.abort();
      await Promise.allSettled(underWay);
    },
  };
}
