import { join } from 'node:path';
import { attempt } from 'es-toolkit';
import { isExpected, messageOf, RunStopped, WorkerLeaving } from '../lib/errors.js';
import { readJson, writeJson } from '../lib/json.js';
import type { StageContext } from '../stage/context.js';
import type { OnProgress } from './launch.js';

const MOST_DEATHS = 3;
const AT_THE_START = 'before its first step';

/** Where the last attempts stood when they ended, oldest first, and what is known of the last one's end. */
interface Deaths {
  places: string[];
  cause?: string;
}

/**
 * Runs a trainer, unless its last attempts all died at one place. The place is kept on disk as it goes, since whatever
 * kills a trainer for its memory often kills its worker too.
 */
export async function unlessItKeepsDying<Result>(
  { signal }: StageContext,
  folder: string,
  train: (onProgress: OnProgress) => Promise<Result>,
): Promise<Result> {
  const file = join(folder, 'deaths.json');
  const { places: earlier, cause } = readJson<Deaths>(file) ?? { places: [] };
  // It fails on a full disk, or once a newer attempt has taken the folder away.
  const keep = (deaths: Deaths): unknown => attempt(() => writeJson(file, deaths));
  if (earlier.length >= MOST_DEATHS && new Set(earlier.slice(-MOST_DEATHS)).size === 1) {
    keep({ places: [] });
    throw new RunStopped(
      `The trainer was killed ${MOST_DEATHS} times in a row ${earlier.at(-1)}, most likely for want of memory. ` +
        `Give it more, or lower its memory_gib or max_length. ${cause ?? 'Its worker died with it.'}`,
    );
  }
  let places = [...earlier.slice(1 - MOST_DEATHS), AT_THE_START];
  keep({ places });
  try {
    const result = await train(({ task, done }) => {
      const step = { train: 'step', update: 'update' }[task] ?? `${task.replace('_', '-')} batch`;
      places = places.with(-1, `after ${step} ${done}`);
      // Between updates the trainer only waits, so a worker that dies then says nothing of it.
      keep({ places: task === 'update' ? earlier : places });
    });
    keep({ places: [] });
    return result;
  } catch (error) {
    const died = !signal.aborted && !isExpected(error) && !(error instanceof WorkerLeaving);
    keep(died ? { places, cause: messageOf(error) } : { places: earlier, cause });
    throw error;
  }
}
