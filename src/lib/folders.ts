import { existsSync, lstatSync, readdirSync } from 'node:fs';
import { sumBy } from 'es-toolkit';
import { glob } from 'tinyglobby';

/** A folder's entries, sorted. A missing folder counts as empty, since a workspace makes each on first use. */
export const namesIn = (folder: string): string[] => (existsSync(folder) ? readdirSync(folder).sort() : []);

export async function bytesIn(folder: string): Promise<number> {
  const files = await glob('**', { cwd: folder, absolute: true, dot: true, followSymbolicLinks: false });
  return sumBy(files, (file) => lstatSync(file, { throwIfNoEntry: false })?.size ?? 0);
}
