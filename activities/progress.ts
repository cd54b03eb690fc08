import { writeFileSync } from 'node:fs';
import { isFresh } from '../src/lib/pulse.js';
import { limitsOf, readRun } from '../src/runs/history.js';
import type { RunProgress } from '../src/runs/progress.js';
import type { Run } from '../src/runs/request.js';
import { ownerOf } from '../src/runs/sweep-runs.js';
import { readSpending } from '../src/stage/ledger.js';
import { ledgerFile } from '../src/stage/run-files.js';
import type { Workspace } from '../src/store/workspace.js';
import type { Host } from './host.js';

const SOONEST_MS = 5000;
/** Each signal is kept in the workflow's history. Spaced by this share of the run's age, a year needs 1,200 of them. */
const SHARE_OF_AGE = 0.01;

export const progressOf = (
  workspace: Workspace,
  run: Run,
  now: Omit<RunProgress, 'run_id' | 'spent' | 'limits'>,
): RunProgress => ({
  run_id: run.id,
  ...now,
  spent: readSpending(ledgerFile(workspace, ownerOf(run))),
  limits: limitsOf(workspace, run),
});

/** Tells the workflows of a run and of its sweep, if it is time to. */
export function tellWorkflows({ workspace, tell }: Host, run: Run, progress: RunProgress): void {
  for (const id of new Set([run.id, ownerOf(run)])) {
    const told = workspace.path('runs', id, 'told');
    if (isFresh(told, SOONEST_MS)) continue;
    const { workflow_id, resumed_at } = readRun(workspace, id) ?? {};
    if (!workflow_id || isFresh(told, SHARE_OF_AGE * (Date.now() - Date.parse(resumed_at ?? '')))) continue;
    writeFileSync(told, '');
    tell(workflow_id, progress);
  }
}
