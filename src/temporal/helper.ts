// A worker's side of the work that other workers' stages share out. crew.ts is the other.

import { once } from 'node:events';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { attempt as tryTo } from 'es-toolkit';
import { prepareToHelp } from '../../activities/help.js';
import { stageTools } from '../../activities/stage.js';
import { withPlugin } from '../config/schema.js';
import { BudgetSpent, Busy, messageOf, RunStopped, TakenOver, WorkerLeaving } from '../lib/errors.js';
import { untilAborted } from '../lib/signals.js';
import { isCancelled, limitsOf, newestAttempt, versionsOf } from '../runs/history.js';
import {
  type Invitation,
  invitationFolders,
  isAbandoned,
  isOpen,
  nameOf,
  readInvitation,
  takeSeat,
} from '../runs/invitations.js';
import { ownerOf } from '../runs/sweep-runs.js';
import { clearInvitation, ownInvitations, seatName } from './crew.js';
import type { Link } from './link.js';
import { takeShards } from './shard-taker.js';

const POLL_MS = 250;
/** How long a worker that is told to stop lets its calls in flight land. */
const LANDING_MS = 20_000;

/** Takes up every invitation to this worker's queue that it can, until `stop` is aborted. */
export async function helpOthers(link: Link, hasGpus: boolean, stop: AbortSignal): Promise<void> {
  const [helping, declined] = [new Map<string, Promise<void>>(), new Set<string>()];
  const consider = async (folder: string): Promise<void> => {
    const invitation = readInvitation(folder);
    if (!invitation) return;
    const { run, task_queue, terms } = invitation;
    const isForUs = task_queue === link.taskQueue && run.workspace === link.workspace.location;
    if (!isForUs || (terms.device === 'gpu' && !hasGpus)) return void declined.add(folder);
    {
      using seat = await takeSeat(folder, await seatName(terms), terms);
      if (seat && !(await help(link, folder, invitation, seat.markReady, stop))) declined.add(folder);
    }
    // Another worker may be better placed to take the seat.
    await sleep(1000, undefined, { signal: stop });
  };
  const lookAround = (): void => {
    const folders = invitationFolders(link.workspace);
    for (const folder of declined) if (!folders.includes(folder)) declined.delete(folder);
    for (const folder of folders.filter((each) => !ownInvitations.has(each) && !helping.has(each))) {
      if (isAbandoned(folder)) clearInvitation(link, folder);
      if (declined.has(folder) || !isOpen(folder)) continue;
      const considered = consider(folder).catch(() => {});
      helping.set(
        folder,
        considered.finally(() => helping.delete(folder)),
      );
    }
  };
  // A folder may go at any moment, and the disk may be full. The next round tries again.
  for (; !stop.aborted; await sleep(POLL_MS)) tryTo(lookAround);
  await Promise.all(helping.values());
}

/** Returns false if this worker cannot do the work. Its shards then go to others, and the stage goes on. */
async function help(
  link: Link,
  folder: string,
  { run, stage, attempt, versions, terms }: Invitation,
  markReady: () => void,
  stop: AbortSignal,
): Promise<boolean> {
  const { workspace } = link;
  // After `leave` no call starts, and `abort` also drops those in flight.
  const [leave, abort] = [new AbortController(), new AbortController()];
  const worker = `The worker on ${hostname()}`;
  const tools = stageTools(workspace, run, stage, { shared: true });
  let [ready, able] = [false, true];
  const giveUp = (error: unknown): void => {
    if (leave.signal.aborted || error instanceof Busy) return;
    able = false;
    leave.abort(error);
    // The lead reports these itself.
    if (error instanceof BudgetSpent || (ready && terms.kind === 'rank')) return;
    tools.report.warn(`${worker} cannot help: ${messageOf(error)}`);
  };
  const follow = (): void => {
    const owner = ownerOf(run);
    if (stop.aborted) leave.abort(new WorkerLeaving(`${worker} was told to stop.`));
    const hasEnded = !isOpen(folder) || newestAttempt(workspace, owner)?.token !== attempt;
    if (hasEnded || isCancelled(workspace, owner)) leave.abort(new TakenOver('The stage has ended.'));
    if (leave.signal.aborted && !ready) abort.abort(leave.signal.reason);
    tools.budget.limits = limitsOf(workspace, run);
  };
  const following = setInterval(() => tryTo(follow), POLL_MS);
  const landed = new AbortController();
  const dropCalls = async (): Promise<void> => {
    await once(stop, 'abort', { signal: landed.signal });
    await sleep(LANDING_MS, undefined, { signal: landed.signal });
    abort.abort(leave.signal.reason);
  };
  dropCalls().catch(() => {});
  try {
    const context = { ...tools, config: withPlugin(run.config), signal: abort.signal };
    if (versionsOf(context.config) !== versions)
      throw new RunStopped('It has another version of makto, or of the game.');
    await using helper = await prepareToHelp(context, terms);
    if (!helper) return false;
    await using _taker = await takeShards(link, nameOf(folder), (ticket, { signal, readyForMore }) =>
      helper.take(ticket, { signal: AbortSignal.any([leave.signal, signal]), readyForMore }).catch((error) => {
        if (!(error instanceof TakenOver) && !signal.aborted) giveUp(error);
        throw error;
      }),
    );
    ready = true;
    markReady();
    context.report.note(`${worker} has joined.`);
    await untilAborted(leave.signal);
  } catch (error) {
    giveUp(error);
  } finally {
    clearInterval(following);
    landed.abort();
  }
  return able;
}
