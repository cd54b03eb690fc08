import { randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { once, pick } from 'es-toolkit';
import type { LoadedConfig } from '../config/schema.js';
import { digest } from '../lib/digest.js';
import { InputError } from '../lib/errors.js';
import { namesIn } from '../lib/folders.js';
import { readJson, writeJson } from '../lib/json.js';
import { packagePath } from '../lib/package.js';
import type { Limits } from '../stage/budget.js';
import { requestFile } from '../stage/run-files.js';
import { SILENCE_MS } from '../store/catalogue-views.js';
import { idOf } from '../store/names.js';
import { FORMAT_VERSION, type Workspace } from '../store/workspace.js';
import type { Run } from './request.js';
import { ownerOf } from './sweep-runs.js';

/** A run has `failed` when something about it must change first, and is `stopped` when it can simply go on. */
export type RunOutcome =
  { status: 'finished'; result: unknown } | { status: 'stopped' | 'failed' | 'cancelled'; error: string };

export type RunStatus = RunOutcome['status'] | 'queued' | 'running' | 'interrupted';

/** Whether something is carrying a run out, if only by waiting for a worker. */
export const isLive = (status: RunStatus): boolean => status === 'running' || status === 'queued';

/** The error of a run that Ctrl-C stopped. */
export const INTERRUPTED = 'Interrupted.';

export const errorOf = ({ outcome }: { outcome?: RunOutcome }): string | undefined =>
  outcome && 'error' in outcome ? outcome.error : undefined;

const heartbeatFile = (workspace: Workspace, id: string): string => workspace.path('runs', id, 'pulse');
const attemptFile = (workspace: Workspace, id: string): string => workspace.path('runs', id, 'attempt.json');
export const outcomeFile = (workspace: Workspace, id: string): string => workspace.path('runs', id, 'outcome.json');

/** The Temporal execution that carries a run out, and a digest of the workflows that began it. */
interface Execution {
  workflow_id?: string;
  workflow_code?: string;
  /** As `ownCodeOf` gave it when the execution began. */
  own_code?: Record<string, string>;
}

export const workflowCode = once((): string =>
  digest(readFileSync(packagePath('dist/workflow-bundle.js'), 'utf8').split('//# sourceMappingURL')[0]),
);

export function recordStart(workspace: Workspace, run: Run, execution: Execution = {}): void {
  mkdirSync(workspace.path('runs', run.id), { recursive: true });
  const earlier = readRun(workspace, run.id) ?? { started_at: new Date().toISOString(), format: FORMAT_VERSION };
  const kept = pick(earlier as StoredRun, [
    'started_at',
    'format',
    'workflow_id',
    'workflow_code',
    'own_code',
    'schedule',
  ]);
  recordHeartbeat(workspace, run.id);
  writeJson(requestFile(workspace, run.id), { ...run, ...kept, ...execution, resumed_at: new Date().toISOString() });
  rmSync(outcomeFile(workspace, run.id), { force: true });
}

export const recordHeartbeat = (workspace: Workspace, id: string, { queued = false } = {}): void =>
  writeFileSync(heartbeatFile(workspace, id), queued ? 'queued' : '');

/** The budget as it stands, which may have changed since the run began. */
export const limitsOf = (workspace: Workspace, run: Run): Limits =>
  readJson<Run>(requestFile(workspace, ownerOf(run)))?.limits ?? run.limits;

export function recordLimits(workspace: Workspace, run: Run, limits: Limits): void {
  for (const file of new Set([run.id, ownerOf(run)].map((id) => requestFile(workspace, id))))
    writeJson(file, { ...readJson<Run>(file), limits });
}

/** A run does one stage at a time, so only the attempt that began last, and its helpers, should be at work. */
export function recordAttempt(workspace: Workspace, id: string): string {
  const token = randomUUID();
  writeJson(attemptFile(workspace, id), { token, host: hostname(), pid: process.pid });
  return token;
}

export const newestAttempt = (workspace: Workspace, id: string): { token: string; pid: number } | undefined =>
  readJson(attemptFile(workspace, id));

export const recordOutcome = (workspace: Workspace, id: string, outcome: RunOutcome): void =>
  writeJson(outcomeFile(workspace, id), outcome);

/** A cancellation is recorded as an outcome, so it works whichever server has the run, and even if none has. */
export const isCancelled = (workspace: Workspace, id: string): boolean =>
  readJson<RunOutcome>(outcomeFile(workspace, id))?.status === 'cancelled';

export interface StoredRun extends Run, Execution {
  started_at: string;
  /** When its latest execution began. */
  resumed_at?: string;
  /** That of the workspace when it started. Missing for format 1. */
  format?: number;
  outcome?: RunOutcome;
  status: RunStatus;
}

export function readRun(workspace: Workspace, id: string): StoredRun | undefined {
  const run = /^\w[\w.-]*$/.test(id) ? readJson<StoredRun>(requestFile(workspace, id)) : undefined;
  if (!run) return undefined;
  const outcome = readJson<RunOutcome>(outcomeFile(workspace, id));
  const { mtimeMs = 0, size = 0 } = statSync(heartbeatFile(workspace, id), { throwIfNoEntry: false }) ?? {};
  const unfinished = Date.now() - mtimeMs >= SILENCE_MS ? 'interrupted' : size > 0 ? 'queued' : 'running';
  return { ...run, outcome, status: outcome?.status ?? unfinished };
}

/** By its id, its name or a prefix of its id. */
export function requireRun(workspace: Workspace, id: string): StoredRun {
  const run = readRun(workspace, id) ?? readRun(workspace, idOf(workspace, id, 'run'));
  if (!run) throw new InputError(`${workspace.root} has no run "${id}": makto runs lists them`);
  return run;
}

/** Returns the id of what was cancelled: a sweep's run is cancelled with its sweep, unless that has finished. */
export function cancelRun(workspace: Workspace, id: string): string {
  const run = requireRun(workspace, id);
  if (run.status === 'finished') throw new InputError(`Run ${run.id} has already finished`);
  const cancelled = readRun(workspace, ownerOf(run))?.status === 'finished' ? run.id : ownerOf(run);
  recordOutcome(workspace, cancelled, { status: 'cancelled', error: 'It was cancelled.' });
  return cancelled;
}

/** Oldest first. */
export function readRuns(workspace: Workspace): StoredRun[] {
  const ids = namesIn(workspace.path('runs'));
  return ids.flatMap((id) => readRun(workspace, id) ?? []).sort((a, b) => a.started_at.localeCompare(b.started_at));
}

/** Workers share a stage only if they would play its games alike. */
export const versionsOf = ({ plugin }: LoadedConfig): string =>
  digest(readJson<{ version: string }>(packagePath('package.json'))?.version, workflowCode(), plugin.revision);
