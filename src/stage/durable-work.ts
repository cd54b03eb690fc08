import { ifThereIsRoom } from '../lib/errors.js';
import { Attempt } from '../store/journal.js';
import { type StageContext, stillWaiting } from './context.js';
import { noteOwner } from './owners.js';
import { type Item, type Outcome, Performer, type Work } from './performer.js';

export interface DurableWork<Kind extends Item, Result> extends Work<Kind, Result> {
  /** The same work must have the same key after a crash. */
  key: string;
  items: Kind[];
  /** On each worker. */
  concurrency: number;
  /** It may throw, to stop the work. Of another worker's item, it is told only the problems. */
  onDone(item: Kind, outcome: Outcome<Result>): void;
}

export const whileDiskIsFull = (context: StageContext) => (): void =>
  stillWaiting(context, `The disk of ${context.workspace.root} is full. Paid answers are held until there is room.`);

export async function claimWork(context: StageContext, key: string): Promise<Attempt> {
  const root = context.workspace.path('journals', key);
  const attempt = await Attempt.claim(root, whileDiskIsFull(context));
  ifThereIsRoom(() => noteOwner(context, root));
  return attempt;
}

/** Does paid work on many items at once on this worker, so that a crash loses only the calls that were in flight. */
export async function doDurably<Kind extends Item, Result>(
  context: StageContext,
  work: DurableWork<Kind, Result>,
  { keepJournals = false } = {},
): Promise<void> {
  const attempt = await claimWork(context, work.key);
  let complete = !keepJournals;
  await new Performer(work, work.concurrency, attempt.folder).perform(work.items, {
    attempt,
    signal: context.signal,
    onDone(item, outcome) {
      complete &&= outcome.result !== undefined;
      work.onDone(item, outcome);
    },
  });
  if (complete) await attempt.finish();
}
