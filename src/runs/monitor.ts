import { groupBy, mapValues } from 'es-toolkit';
import { readJson } from '../lib/json.js';
import { readEntries } from '../lib/lines.js';
import type { LogEntry } from '../stage/log.js';
import { logFile } from '../stage/run-files.js';
import type { Row } from '../store/tables.js';
import type { Workspace } from '../store/workspace.js';
import { SELF_PLAY } from '../training/online/learners.js';
import { type LearnerStatus, type Snapshot, snapshotFile } from '../training/online/monitor-writer.js';
import { errorOf, type StoredRun } from './history.js';

const STALLED_AFTER_MS = 60_000;
const CURVES = ['reward', 'val/reward', 'frac_reward_zero_std', 'entropy', 'kl'];

export interface Monitor extends Snapshot {
  /** Why training is stalled, if it is. */
  hindrance: string | undefined;
  learners: (LearnerStatus & { title: string; curves: Record<string, { update: number; value: number }[]> })[];
}

/** Undefined until a run's online training has begun. */
export async function readMonitor(workspace: Workspace, run: StoredRun): Promise<Monitor | undefined> {
  const snapshot = readJson<Snapshot>(snapshotFile(workspace, run.id));
  if (!snapshot) return undefined;
  const rows = await workspace.query<Row<'updates'>>(
    'FROM updates WHERE list_contains($models, model) AND list_contains($curves, metric) ORDER BY update',
    { models: snapshot.learners.map(({ model }) => model), curves: CURVES },
  );
  const learners = snapshot.learners.map((learner) => {
    const own = rows.filter(({ model }) => model === learner.model);
    const byMetric = groupBy(own, ({ metric }) => metric);
    const curves = mapValues(byMetric, (points) => points.map(({ update, value }) => ({ update, value })));
    return { ...learner, title: learner.side === SELF_PLAY ? 'Self-play' : `The ${learner.side}`, curves };
  });
  return { ...snapshot, learners, hindrance: whyStalled(workspace, run, snapshot) };
}

function whyStalled(workspace: Workspace, run: StoredRun, { state, advanced_at }: Snapshot): string | undefined {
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
