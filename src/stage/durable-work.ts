import { setMaxListeners } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { sumBy } from 'es-toolkit';
import pMap from 'p-map';
import { ifThereIsRoom } from '../lib/errors.js';
import { Attempt, type Journal } from '../store/journal.js';
import { type StageContext, stillWaiting } from './context.js';
import { noteOwner } from './owners.js';

const STORE_EVERY = { rows: 3000, ms: 10_000 };

export interface WorkTools {
  journal: Pick<Journal, 'once' | 'forget'>;
  /** Aborted when no new call should start. Calls in flight are paid for, so they are left to finish. */
  halt: AbortSignal;
}

/** For one of several tasks that share a journal, and may ask the same questions. */
export const withJournalPrefix = ({ journal, halt }: WorkTools, name: string): WorkTools => ({
  journal: {
    once: (key, call) => journal.once(`${name}/${key}`, call),
    forget: (key) => journal.forget(`${name}/${key}`),
  },
  halt,
});

interface DurableWork<Item, Result> {
  /** The same work must have the same key after a crash. */
  key: string;
  /** An item's id must cover everything that affects its answers, since any work may reuse its journal. */
  items: Item[];
  concurrency: number;
  /** Returns undefined for an item that failed, whose journal is then kept. */
  work(item: Item, tools: WorkTools): Promise<Result | undefined>;
  /** The size of a result, for deciding when enough has gathered to store. */
  rowsIn(result: Result): number;
  store(results: Result[], scratch: string): Promise<unknown>;
}

/** Does paid work on many items at once, so that a crash loses only the calls that were in flight. */
export async function doDurably<Item extends { id: string }, Result>(
  context: StageContext,
  { key, items, concurrency, work, rowsIn, store }: DurableWork<Item, Result>,
): Promise<void> {
  const { workspace, signal } = context;
  const diskFull = `The disk of ${workspace.root} is full. Paid answers are held until there is room.`;
  const attempt = await Attempt.claim(workspace.path('journals', key), () => stillWaiting(context, diskFull));
  ifThereIsRoom(() => noteOwner(context, workspace.path('journals', key)));
  const failure = new AbortController();
  const halt = AbortSignal.any([signal, failure.signal]);
  setMaxListeners(0, halt, signal);
  const finished: Result[] = [];
  let storedAt = Date.now();
  let complete = true;

  const storeFinished = async (): Promise<void> => {
    storedAt = Date.now();
    attempt.assertNewest();
    if (finished.length > 0) await store(finished.splice(0), attempt.folder);
  };
  const workOn = async (item: Item): Promise<void> => {
    // Yield to the event loop, or scripted players, which never wait, would block the heartbeat.
    await setImmediate();
    await using journal = attempt.journal(item.id);
    const result = await work(item, { journal, halt });
    if (result === undefined) complete = false;
    else finished.push(result);
    if (sumBy(finished, rowsIn) >= STORE_EVERY.rows || Date.now() - storedAt >= STORE_EVERY.ms) await storeFinished();
  };

  await pMap(items, (item) => (halt.aborted ? undefined : workOn(item).catch((error) => failure.abort(error))), {
    concurrency,
  });
  await storeFinished();
  halt.throwIfAborted();
  if (complete) await attempt.finish();
}
