import type { Workspace } from '../store/workspace.js';
import type { Budget } from './budget.js';
import type { Crew } from './crew.js';
import type { Reporter } from './log.js';

/** What every stage is given. A stage names the part of the config that it reads. */
export interface StageContext<Config = unknown> {
  runId: string;
  /** What started the run, if no command did. */
  sweepId?: string;
  scheduleId?: string;
  config: Config;
  workspace: Workspace;
  report: Reporter;
  budget: Budget;
  /** Aborted when the stage is cancelled or its worker shuts down. */
  signal: AbortSignal;
  /** Missing on a command's own worker, which no other can join. */
  crew?: Crew;
}

/** Called on each round of a wait: it ends the wait if the stage was cancelled, and otherwise says why it waits. */
export function stillWaiting({ report, signal }: StageContext, why: string): void {
  signal.throwIfAborted();
  report.warn(why);
}

/** Runs that want the same costly work take turns, so that the second finds it done. */
export function withLock<T>(context: StageContext, name: string, work: (scratch: string) => Promise<T>): Promise<T> {
  const why = 'Waiting for another run, or an earlier attempt, to let go of the same work.';
  return context.workspace.exclusively(name, work, () => stillWaiting(context, why));
}

/** For the games that a stage stores. */
export const madeBy = ({ runId, scheduleId }: StageContext) => ({ run_id: runId, schedule_id: scheduleId ?? null });
