import { groupBy, mapValues } from 'es-toolkit';
import { errorOf, logFile, type StoredRun } from '../runs/history.js';
import type { LogEntry } from '../runs/log.js';
import { readJson } from '../store/json.js';
import { readEntries } from '../store/lines.js';
import type { Row } from '../store/tables.js';
import type { Workspace } from '../store/workspace.js';
import type { PoolStatus } from './pool.js';

const STALLED_AFTER_MS = 60_000;
const CURVES = ['reward', 'val/reward', 'frac_reward_zero_std', 'entropy', 'kl'];

export interface LearnerStatus {
  model: string;
  side: string;
  /** Its side's mean reward when everyone plays at random. */
  by_chance: number | undefined;
  pool: PoolStatus | undefined;
  diagnoses: string[];
}

export interface Snapshot {
  state: 'starting' | 'playing' | 'validating' | 'waiting for the trainer' | 'finished';
  /** The update that the pool is being filled for. */
  update: number;
  updates: number;
  tasks: number;
  group_size: number;
  /** How many updates the weights in the server have had. */
  weights: number;
  running: number;
  advanced_at: string;
  learners: LearnerStatus[];
}

export const snapshotFile = (workspace: Workspace, runId: string): string =>
  workspace.path('runs', runId, 'monitor.json');

export interface Monitor extends Snapshot {
  /** Why nothing is happening, if nothing is. */
  hindrance: string | undefined;
  learners: (LearnerStatus & { curves: Record<string, { update: number; value: number }[]> })[];
}

/** Undefined until a run's online training has begun. */
export async function readMonitor(workspace: Workspace, run: StoredRun): Promise<Monitor | undefined> {
  const snapshot = readJson<Snapshot>(snapshotFile(workspace, run.id));
  if (!snapshot) return undefined;
  const rows = await workspace.query<Row<'updates'>>(
    'FROM updates WHERE list_contains($models, model) AND list_contains($curves, metric) ORDER BY update',
    { models: snapshot.learners.map(({ model }) => model), curves: CURVES },
  );
  const learners = snapshot.learners.map((learner) => ({
    ...learner,
    curves: mapValues(
      groupBy(
        rows.filter(({ model }) => model === learner.model),
        ({ metric }) => metric,
      ),
      (points) => points.map(({ update, value }) => ({ update, value })),
    ),
  }));
  return { ...snapshot, learners, hindrance: hindranceOf(workspace, run, snapshot) };
}

function hindranceOf(workspace: Workspace, run: StoredRun, { state, advanced_at }: Snapshot): string | undefined {
  if (state === 'finished') return undefined;
  if (run.status !== 'running')
    return `The run is ${run.status}, so nothing is trained. ${errorOf(run) ?? ''}`.trimEnd();
  const quiet = Date.now() - Date.parse(advanced_at);
  if (quiet < STALLED_AFTER_MS) return undefined;
  const warning = readEntries<LogEntry>(logFile(workspace, run.id)).findLast(
    (entry) => entry.level === 'warning' && entry.time > advanced_at,
  );
  const awaited = {
    starting: 'The servers have been starting',
    'waiting for the trainer': 'The trainer has been at one update',
  };
  const news = awaited[state as keyof typeof awaited] ?? 'No episode has finished';
  return `${news} for ${Math.round(quiet / 1000)} s.${warning && 'message' in warning ? ` ${warning.message}` : ''}`;
}
