// Files that several workers change. A network file system has no atomic append, so they take turns.

import { setTimeout as sleep } from 'node:timers/promises';
import { lockSync } from 'proper-lockfile';
import { hasCode } from './errors.js';

const LOCK = { realpath: false, stale: 3000, onCompromised: () => {} };

/** Does a short piece of work while no other process does any on the same file. */
export async function whileLocked<Result>(file: string, work: () => Result): Promise<Result> {
  let release: (() => void) | undefined;
  while (!release) {
    try {
      release = lockSync(file, LOCK);
    } catch (error) {
      if (!hasCode(error, 'ELOCKED')) throw error;
      await sleep(1 + Math.random() * 4);
    }
  }
  try {
    return work();
  } finally {
    release();
  }
}
