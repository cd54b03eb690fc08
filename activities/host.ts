import type { RunProgress } from '../src/runs/progress.js';
import type { Run } from '../src/runs/request.js';
import type { Crew } from '../src/stage/crew.js';
import type { Workspace } from '../src/store/workspace.js';

/** One attempt at a stage, on the worker that Temporal gave it to. */
export interface LeadingStage {
  run: Run;
  name: string;
  attempt: string;
  signal: AbortSignal;
  /** Shows the run as queued, and says why, until it is called with no reason. */
  queuedFor(reason: string | undefined): void;
}

/** What activities need of the worker that runs them. */
export interface Host {
  workspace: Workspace;
  /** Whether other workers may serve its queue too. */
  isShared: boolean;
  /** Whether Temporal knows makto's search attributes. */
  searchable: boolean;
  /** It is not waited for, and may be lost. */
  tell(workflowId: string, progress: RunProgress): void;
  hasWorker(queue: string, withGpus: boolean): Promise<boolean>;
  /** Called as a stage begins. */
  lead(stage: LeadingStage): Promise<Crew | undefined>;
}
