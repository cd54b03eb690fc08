// A stage invites other workers through a folder in the workspace. Each helper has a seat there while it is at work.

import { randomUUID } from 'node:crypto';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { namesIn } from '../lib/folders.js';
import { readJson, writeJson } from '../lib/json.js';
import { sizeOf } from '../lib/lines.js';
import { isFresh, keepFresh } from '../lib/pulse.js';
import { whileLocked } from '../lib/shared-file.js';
import type { Terms } from '../stage/crew.js';
import type { Workspace } from '../store/workspace.js';
import type { Run } from './request.js';
import { ownerOf } from './sweep-runs.js';

/** As long as Temporal waits for a stage's heartbeat. */
const LEAD_LAPSES_MS = 20_000;
const SEAT_LAPSES_MS = 10_000;
/** A helper that is cut off may have calls that never land. */
const LONGEST_WAIT_MS = 60_000;

export interface Invitation {
  /** With the stage's own config. */
  run: Run;
  stage: string;
  /** The lead's, which a helper follows no longer than it is the run's newest. */
  attempt: string;
  task_queue: string;
  /** Of makto and of the game. */
  versions: string;
  terms: Terms;
}

const invitationFile = (folder: string): string => join(folder, 'invitation.json');

export const invitationFolders = (workspace: Workspace): string[] =>
  namesIn(workspace.path('invitations')).map((name) => workspace.path('invitations', name));

/** The name of the task queue that its shards are on, and the id of the workflow that hands them out. */
export const nameOf = (folder: string): string => basename(folder);

export function makeInvitationFolder(workspace: Workspace, run: Run): string {
  const folder = workspace.path('invitations', `${ownerOf(run)}@${randomUUID().slice(0, 8)}`);
  mkdirSync(join(folder, 'seats'), { recursive: true });
  return folder;
}

/** It is open until it is disposed of, or this process dies. */
export function postInvitation(folder: string, invitation: Invitation): Disposable {
  writeJson(invitationFile(folder), invitation);
  return keepFresh(invitationFile(folder));
}

export const isOpen = (folder: string): boolean => isFresh(invitationFile(folder), LEAD_LAPSES_MS);

export const readInvitation = (folder: string): Invitation | undefined => readJson(invitationFile(folder));

const seatsIn = (folder: string): string[] =>
  namesIn(join(folder, 'seats'))
    .map((name) => join(folder, 'seats', name))
    .filter((seat) => isFresh(seat, SEAT_LAPSES_MS));

export const readySeats = (folder: string): number => seatsIn(folder).filter((seat) => sizeOf(seat) > 0).length;

/** Whether its lead and its helpers have all gone. */
export const isAbandoned = (folder: string): boolean =>
  !isFresh(folder, LEAD_LAPSES_MS) && !isOpen(folder) && seatsIn(folder).length === 0;

/** Undefined if another has the seat of that name, or all the seats are taken. The lead has one too. */
export function takeSeat(
  folder: string,
  name: string,
  { helpers = Number.POSITIVE_INFINITY }: Terms,
): Promise<(Disposable & { markReady(): void }) | undefined> {
  const seat = join(folder, 'seats', name);
  return whileLocked(join(folder, 'seats'), () => {
    const taken = seatsIn(folder);
    if (taken.includes(seat) || taken.length > helpers) return undefined;
    writeFileSync(seat, '');
    return { ...keepFresh(seat), markReady: () => writeFileSync(seat, 'ready') };
  });
}

/** Waits until its helpers have journalled their calls in flight, and left. */
export async function untilVacated(folder: string, signal: AbortSignal): Promise<void> {
  rmSync(invitationFile(folder), { force: true });
  for (const deadline = Date.now() + LONGEST_WAIT_MS; seatsIn(folder).length > 0 && Date.now() < deadline; )
    await sleep(100, undefined, { signal });
}

export const invitationsOf = (workspace: Workspace, run: Run): string[] =>
  invitationFolders(workspace).filter((folder) => nameOf(folder).startsWith(`${ownerOf(run)}@`));
