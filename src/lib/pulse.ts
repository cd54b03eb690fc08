// A file whose time shows that its process is alive.

import { rmSync, statSync, utimesSync } from 'node:fs';
import { attempt } from 'es-toolkit';

/** Keeps an existing file's time fresh, and removes the file at the end. It never brings back one that another removed. */
export function keepFresh(file: string): Disposable {
  // If that fails, the file only lapses.
  const timer = setInterval(() => attempt(() => utimesSync(file, new Date(), new Date())), 1000);
  return {
    [Symbol.dispose]() {
      clearInterval(timer);
      rmSync(file, { force: true });
    },
  };
}

export const isFresh = (file: string, withinMs: number): boolean =>
  Date.now() - (statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0) < withinMs;
