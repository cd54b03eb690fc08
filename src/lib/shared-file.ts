// Files that several workers change. A network file system has no atomic append, so they take turns.

import { rmSync, statSync, unlinkSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { lockSync } from 'proper-lockfile';
import { hasCode } from './errors.js';

/** A lock this old is taken to be a dead worker's. */
const STALE_MS = 3000;

/** Does a short piece of work while no other process does any on the same file. */
export async function whileLocked<Result>(file: string, work: () => Result): Promise<Result> {
  const lock = `${file}.lock`;
  while (!tryToTake(lock)) await sleep(1 + Math.random() * 4);
  const takenAt = Date.now();
  try {
    return work();
  } finally {
    // After a long stall the lock may be another's. If it is still ours, it soon goes stale.
    if (Date.now() - takenAt < STALE_MS / 2) unlinkSync(lock);
  }
}

/** It is an empty file, since proper-lockfile's folder takes a disk block, and freeing one for each call slows a battle. */
function tryToTake(lock: string): boolean {
  try {
    writeFileSync(lock, '', { flag: 'wx' });
    return true;
  } catch (error) {
    if (!hasCode(error, 'EEXIST')) throw error;
    if (isStale(lock)) breakStale(lock);
    return false;
  }
}

function isStale(lock: string): boolean {
  const stats = statSync(lock, { throwIfNoEntry: false });
  return stats !== undefined && Date.now() - stats.mtimeMs > STALE_MS;
}

/** All who wait see it go stale at once. They take turns, or the second would remove the lock that the first has since taken. */
function breakStale(lock: string): void {
  try {
    const release = lockSync(lock, { realpath: false, stale: STALE_MS, onCompromised: () => {} });
    if (isStale(lock)) rmSync(lock, { force: true });
    release();
  } catch (error) {
    if (!hasCode(error, 'ELOCKED')) throw error;
  }
}
