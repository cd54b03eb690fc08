import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { uniq } from 'es-toolkit';
import { entryLine, readEntries } from '../lib/lines.js';
import type { StageContext } from './context.js';

const OWNERS = 'owners.jsonl';

/** Marks a folder of unfinished work as this run's, so that `makto gc` leaves it for as long as the run can go on. */
export const noteOwner = ({ runId }: StageContext, folder: string): void =>
  appendFileSync(join(folder, OWNERS), entryLine(runId));

/** Empty for work from before format 3. */
export const ownersOf = (folder: string): string[] => uniq(readEntries<string>(join(folder, OWNERS)));
