// Files of JSON lines that are only ever appended to.
import { closeSync, existsSync, fstatSync, openSync, readSync, statSync } from 'node:fs';
import { attempt } from 'es-toolkit';

/** The line break comes first, so that a line cut short by a crash or a full disk cannot corrupt the next. */
export const entryLine = (entry: unknown): string => `\n${JSON.stringify(entry)}`;

const entriesIn = <Entry>(text: string): Entry[] =>
  text.split('\n').flatMap((line) => {
    if (!line) return [];
    const [error, entry] = attempt(() => JSON.parse(line));
    return error ? [] : [entry];
  });

export const sizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;

/** The size is asked of the open file, since a network file system may give a stale one for a path. */
function bytesFrom(path: string, start: number): Buffer {
  if (!existsSync(path)) return Buffer.alloc(0);
  const file = openSync(path, 'r');
  try {
    const bytes = Buffer.alloc(Math.max(0, fstatSync(file).size - start));
    return bytes.subarray(0, readSync(file, bytes, { position: start }));
  } finally {
    closeSync(file);
  }
}

/** The whole lines of an append-only file, from a byte on. A line that a crash cut short is skipped. */
export const readEntries = <Entry>(path: string, start = 0): Entry[] => entriesIn(bytesFrom(path, start).toString());

/** For a file that is still being written: the lines that have been ended, and the byte to read on from. */
export function readOn<Entry>(path: string, start: number): { entries: Entry[]; end: number } {
  const bytes = bytesFrom(path, start);
  const length = bytes.lastIndexOf('\n') + 1;
  return { entries: entriesIn(bytes.toString('utf8', 0, length)), end: start + length };
}

/** For a file that nobody is writing just now: all its lines from a byte on, and its size. */
export function readToEnd<Entry>(path: string, start: number): { entries: Entry[]; end: number } {
  const bytes = bytesFrom(path, start);
  return { entries: entriesIn(bytes.toString()), end: start + bytes.length };
}
