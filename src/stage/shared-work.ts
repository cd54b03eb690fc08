// Work that several workers do together: the lead plans it into shards, any worker takes them, and the lead seals it.

import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { attempt, chunk } from 'es-toolkit';
import { BudgetSpent, TakenOver } from '../lib/errors.js';
import { namesIn } from '../lib/folders.js';
import { readJson, writeJson } from '../lib/json.js';
import { Attempt, type JournalFiles } from '../store/journal.js';
import type { StageContext } from './context.js';
import type { ShardTicket, ShardTools, Team } from './crew.js';
import { claimWork, type DurableWork, doDurably, whileDiskIsFull } from './durable-work.js';
import { type Item, type Outcome, Performer } from './performer.js';

/** Larger work has larger shards, so a workflow's history has the same bound for any number of games. */
const MOST_SHARDS = 1000;
/** A worker has several shards under way, so that the last ones can be spread evenly. */
const SHARDS_FOR_EACH_WORKER = 4;
const POLL_MS = 200;

export const cutIntoShards = <Kind>(items: Kind[], concurrency: number): Kind[][] =>
  chunk(items, Math.ceil(Math.max(concurrency / SHARDS_FOR_EACH_WORKER, items.length / MOST_SHARDS)));

interface ShardFile<Kind> {
  items: Kind[];
  journals: JournalFiles;
}

/** By item. */
type Receipt = Record<string, Pick<Outcome<never>, 'problems'> & { failed: boolean }>;

const briefFile = (folder: string): string => join(folder, 'brief.json');
const shardFile = ({ folder, shard }: ShardTicket): string => join(folder, `shard-${shard}.json`);
const receiptFile = ({ folder, shard }: ShardTicket): string => join(folder, 'done', `${shard}.json`);

/** The folder is gone once the work has ended, or another attempt has taken it over. */
function readPlanned<Planned>(file: string): Planned {
  const planned = readJson<Planned>(file);
  if (!planned) throw new TakenOver('A newer attempt has taken over this work');
  return planned;
}

export const readBrief = <Brief>(folder: string): Brief => readPlanned(briefFile(folder));

/** Does a shard, and leaves a receipt once its results are stored. */
export async function performShard<Kind extends Item, Result>(
  context: StageContext,
  performer: Performer<Kind, Result>,
  ticket: ShardTicket,
  { signal, readyForMore }: ShardTools,
  onDone?: (item: Kind, outcome: Outcome<Result>) => void,
): Promise<void> {
  if (existsSync(receiptFile(ticket))) return;
  const { items, journals } = readPlanned<ShardFile<Kind>>(shardFile(ticket));
  const receipt: Receipt = {};
  await performer.perform(items, {
    attempt: await Attempt.claimShard(ticket.folder, ticket.shard, journals, whileDiskIsFull(context)),
    signal: AbortSignal.any([signal, context.signal]),
    onRoom: readyForMore,
    onDone(item, outcome) {
      receipt[item.id] = { failed: outcome.result === undefined, problems: outcome.problems };
      onDone?.(item, outcome);
    },
  });
  writeJson(receiptFile(ticket), receipt);
}

/** Like `doDurably`, with a team. From `brief`, a helper must be able to tell how the items are done. */
export async function shareDurably<Kind extends Item, Result>(
  context: StageContext,
  team: Team,
  brief: object,
  work: DurableWork<Kind, Result>,
): Promise<void> {
  const claimed = await claimWork(context, work.key);
  const { folder } = claimed;
  const shards = cutIntoShards(work.items, work.concurrency);
  await plan(claimed, brief, shards);

  // A shard that is taken over is done twice, and each of its items must still count once.
  const told = new Set<string>();
  const tell: typeof work.onDone = (item, outcome) => {
    if (told.size < told.add(item.id).size) work.onDone(item, outcome);
  };
  const sealed = new Set<number>();
  let complete = true;
  const readReceipts = (): void => {
    for (const shard of namesIn(join(folder, 'done')).flatMap(
      (name) => /^\d+(?=\.json$)/.exec(name)?.map(Number) ?? [],
    )) {
      const receipt = !sealed.has(shard) && readJson<Receipt>(receiptFile({ folder, shard }));
      if (!receipt) continue;
      sealed.add(shard);
      complete &&= Object.values(receipt).every(({ failed }) => !failed);
      for (const item of shards[shard] ?? []) tell(item, receipt[item.id] as Receipt[string]);
    }
  };

  const failure = new AbortController();
  const halt = AbortSignal.any([context.signal, failure.signal]);
  const performer = new Performer(work, work.concurrency, folder);
  const take = (ticket: ShardTicket, tools: ShardTools): Promise<void> =>
    performShard(context, performer, ticket, { ...tools, signal: AbortSignal.any([tools.signal, halt]) }, tell).catch(
      (error) => {
        // A helper's error only sends its shard to another worker, so the lead's own is what stops the stage.
        if (!(error instanceof TakenOver) && !tools.signal.aborted) failure.abort(error);
        throw error;
      },
    );
  const sharing = team.shareOut(folder, shards.length, take, halt).catch((error) => failure.abort(error));
  const follow = (): void => {
    const [error] = attempt(readReceipts);
    if (error) failure.abort(error);
  };
  const following = setInterval(follow, POLL_MS);
  await sharing.finally(() => clearInterval(following));
  // A network file system may show a receipt later than Temporal has heard of it.
  for (follow(); !halt.aborted && sealed.size < shards.length; follow()) {
    claimed.assertNewest();
    await sleep(POLL_MS);
  }

  context.signal.throwIfAborted();
  if (!failure.signal.aborted) return complete ? claimed.finish() : undefined;
  await team.dismiss();
  if (!(failure.signal.reason instanceof BudgetSpent)) throw failure.signal.reason;
  // The helpers' calls in flight were reserved at their highest cost, so there may be budget left now that they have landed.
  readReceipts();
  const items = shards.filter((_, shard) => !sealed.has(shard)).flat();
  await doDurably(context, { ...work, items, onDone: tell }, { keepJournals: !complete });
}

async function plan(claimed: Attempt, brief: object, shards: Item[][]): Promise<void> {
  const { folder } = claimed;
  await mkdir(join(folder, 'done'));
  await writeFile(briefFile(folder), JSON.stringify(brief));
  for (const [shard, items] of shards.entries()) {
    const earlier = items.map(({ id }) => [id, claimed.earlierJournals(id)] as const);
    const journals = Object.fromEntries(earlier.filter(([, files]) => files.length > 0));
    await writeFile(shardFile({ folder, shard }), JSON.stringify({ items, journals } satisfies ShardFile<Item>));
  }
}
