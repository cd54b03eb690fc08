/** The run cannot succeed as it was asked for: a file, a setting or the data must change first. */
export class InputError extends Error {
  override name = 'InputError';
}

/** The run is sound but cannot go on for now (budget, key, outage). `makto resume` carries it on. */
export class RunStopped extends Error {
  override name = 'RunStopped';
}

/** No run under the same budget can go on either. */
export class BudgetSpent extends RunStopped {
  override name = 'BudgetSpent';
}

/** Someone ended the run with `makto runs cancel`. It goes on only if it is resumed by name. */
export class RunCancelled extends Error {
  override name = 'RunCancelled';
}

/** This game cannot go on, though others can. */
export class GameFailed extends Error {}

/** An environment or an agent in code raised an error, hung, or did not replay. */
export class CodeFailed extends GameFailed {}

/** Ctrl-C stopped the run. */
export class Interrupted extends Error {}

/** Another attempt is doing this work now, so this one must end. */
export class TakenOver extends Error {}

/** The worker was told to stop, so another must go on with its work. */
export class WorkerLeaving extends Error {}

/** A stage found no GPU on its worker, and is to start again on one that has some. */
export class NeedsGpus extends Error {
  override name = 'NeedsGpus';
}

/** Whether an error should be shown to the user, rather than retried. */
export const isExpected = (error: unknown): error is Error =>
  error instanceof InputError || error instanceof RunStopped || error instanceof RunCancelled;

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export const hasCode = (error: unknown, ...codes: string[]): boolean =>
  codes.includes((error as NodeJS.ErrnoException | undefined)?.code ?? '');

export const isDiskFull = (error: unknown): boolean => hasCode(error, 'ENOSPC', 'EDQUOT');

/** For a write that is not worth stopping work for. Returns whether it was made. */
export function ifThereIsRoom(write: () => void): boolean {
  try {
    write();
    return true;
  } catch (error) {
    if (isDiskFull(error)) return false;
    throw error;
  }
}

/** A worker cannot help just now, and leaves its seat to another. */
export class Busy extends Error {}
