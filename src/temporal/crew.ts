// The lead's side of shared work. helper.ts is the other.

import { randomUUID } from 'node:crypto';

import { setMaxListeners } from 'node:events';
import { rmSync } from 'node:fs';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { omit, sortBy } from 'es-toolkit';
import type { LeadingStage } from '../../activities/host.js';
import type * as workflows from '../../workflows/index.js';
import type { Config, LoadedConfig } from '../config/schema.js';
import { digest } from '../lib/digest.js';
import { InputError, NeedsGpus, RunStopped } from '../lib/errors.js';
import { counted } from '../lib/figures.js';
import { localAddressFor } from '../lib/network.js';
import { versionsOf } from '../runs/history.js';
import {
  invitationsOf,
  makeInvitationFolder,
  nameOf,
  postInvitation,
  readySeats,
  takeSeat,
  untilVacated,
} from '../runs/invitations.js';
import { visibleGpus } from '../runtime/gpus.js';
import type { Crew, TakeShard, Team, Terms } from '../stage/crew.js';
import type { Link } from './link.js';
import { workersOf } from './presence.js';
import { takeShards } from './shard-taker.js';

/** Idle workers take up an invitation within this time. */
const GATHERING_MS = 5000;

/** The invitations of this process, which it must not take up itself. */
export const ownInvitations = new Set<string>();

/** Workers on one machine, with the same GPUs, compete for one seat if it means loading a model. */
export async function seatName({ kind, device }: Terms): Promise<string> {
  const loadsModel = kind === 'agents' ? device !== null : device === 'gpu';
  return loadsModel ? digest(hostname(), await visibleGpus()) : randomUUID();
}

/** If it has not ended by itself. */
const endWorkflow = ({ client }: Link, folder: string): Promise<unknown> =>
  client.withDeadline(Date.now() + 5000, () =>
    client.workflow.getHandle(nameOf(folder)).terminate('Its stage has ended'),
  );

export function clearInvitation(link: Link, folder: string): void {
  rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  link.inBackground(endWorkflow(link, folder));
}

/** An earlier attempt's helpers may have paid calls in flight, which must be in their journals before those are read. */
export async function dismissEarlierHelpers(link: Link, { run, signal }: LeadingStage): Promise<void> {
  for (const folder of invitationsOf(link.workspace, run)) {
    await untilVacated(folder, signal);
    clearInvitation(link, folder);
  }
}

export function crewOf(link: Link, stage: LeadingStage): Crew {
  return {
    invite: (config, terms) => invite(link, stage, config as LoadedConfig, terms),
    async moveToGpus() {
      if ((await workersOf(link.workspace, link.taskQueue)).some(({ gpus }) => gpus > 0))
        throw new NeedsGpus('This stage needs a GPU, which another worker has.');
    },
    async ownAddress() {
      const address = await localAddressFor(new URL(`grpc://${link.server.address}`).hostname);
      // With Temporal on this very machine, the way to it says nothing of the network.
      return process.env.MAKTO_ADDRESS || (/^(127\.|::1$)/.test(address) ? hostname() : address);
    },
  };
}

function errorFrom({ type, message }: { type: string; message: string }): Error {
  if (type === 'InputError') return new InputError(message);
  return type === 'RunStopped' ? new RunStopped(message) : new Error(`A machine was lost: ${message}`);
}

async function invite(link: Link, stage: LeadingStage, config: LoadedConfig, terms: Terms): Promise<Team> {
  const { client, taskQueue, workspace } = link;
  const folder = makeInvitationFolder(workspace, stage.run);
  ownInvitations.add(folder);
  const seat = await takeSeat(folder, await seatName(terms), terms);
  const invitation = postInvitation(folder, {
    run: { ...stage.run, config: omit(config, ['plugin']) as Config },
    stage: stage.name,
    attempt: stage.attempt,
    task_queue: taskQueue,
    versions: versionsOf(config),
    terms,
  });
  const name = nameOf(folder);
  let taker: AsyncDisposable | undefined;
  let takeNow: TakeShard;
  let dismissed = false;

  const handOut = async <Type extends 'shards' | 'ranks'>(
    type: Type,
    work: string,
    count: number,
    signal: AbortSignal,
  ) => {
    signal.throwIfAborted();
    const handle = await client.workflow.start(type as string, {
      workflowId: name,
      taskQueue,
      args: [{ folder: work, count, taskQueue: name }],
      workflowIdConflictPolicy: 'TERMINATE_EXISTING',
      staticSummary: `${counted(count, type.slice(0, -1))} of the ${stage.name} stage of ${stage.run.id}`,
    });
    // The client leaves a listener behind for each long poll.
    const watching = AbortSignal.any([signal]);
    setMaxListeners(0, watching);
    return client.withAbortSignal(watching, () => handle.result()) as ReturnType<(typeof workflows)[Type]>;
  };
  const close = async (): Promise<void> => {
    invitation[Symbol.dispose]();
    await taker?.[Symbol.asyncDispose]();
    seat?.[Symbol.dispose]();
  };

  return {
    async shareOut(work, shards, take, signal) {
      takeNow = take;
      taker ??= await takeShards(link, name, (ticket, tools) => takeNow(ticket, tools));
      await handOut('shards', work, shards, signal);
    },
    async untilComplete(signal) {
      const wanted = terms.helpers ?? 0;
      for (const start = Date.now(); readySeats(folder) < wanted; await sleep(200, undefined, { signal })) {
        if (Date.now() - start > GATHERING_MS)
          stage.queuedFor(`Waiting for workers: ${readySeats(folder) + 1} of ${wanted + 1} machines are ready.`);
      }
      stage.queuedFor(undefined);
    },
    async oneEach(work, signal) {
      const errors = (await handOut('ranks', work, terms.helpers ?? 0, signal)).map(errorFrom);
      // A rank's exception often only follows from what happened to another.
      return sortBy(errors, [(error) => Number(error instanceof RunStopped)]);
    },
    isDismissed: () => dismissed,
    async dismiss() {
      dismissed = true;
      await close();
      await untilVacated(folder, stage.signal);
    },
    async [Symbol.asyncDispose]() {
      await close();
      ownInvitations.delete(folder);
      // The next attempt needs the seats, to wait for the helpers that are still at work.
      if (stage.signal.aborted) link.inBackground(endWorkflow(link, folder));
      else clearInvitation(link, folder);
    },
  };
}
