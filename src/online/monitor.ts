import { groupBy, mapValues, pick } from 'es-toolkit';
import type { StageContext } from '../runs/context.js';
import { logFile, type StoredRun } from '../runs/history.js';
import type { LogEntry } from '../runs/log.js';
import { readJson, writeJson } from '../store/json.js';
import { readEntries } from '../store/lines.js';
import type { Row } from '../store/tables.js';
import type { Workspace } from '../store/workspace.js';
import { diagnose, UPDATES_JUDGED } from './diagnoses.js';
import type { Metrics } from './metrics.js';
import type { Pool, PoolStatus } from './pool.js';
import type { Session } from './session.js';

const WRITE_EVERY_MS = 1000;
const STALLED_AFTER_MS = 60_000;
const CURVES = ['reward', 'val/reward', 'frac_reward_zero_std', 'entropy', 'kl'];

interface LearnerStatus {
  model: string;
  side: string;
  /** Its side's mean reward when everyone plays at random. */
  by_chance: number | undefined;
  pool: PoolStatus | undefined;
  diagnoses: string[];
}

interface Snapshot {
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

const fileOf = (workspace: Workspace, runId: string): string => workspace.path('runs', runId, 'monitor.json');

/** Keeps a file up to date with where an online training stands. */
export class MonitorWriter implements Disposable {
  readonly #snapshot: Snapshot;
  readonly #recent = new Map<string, Metrics[]>();
  readonly #timer = setInterval(() => this.#write(), WRITE_EVERY_MS);
  #pools: Pool[] = [];

  constructor(
    private readonly context: StageContext,
    { settings, learners }: Session,
  ) {
    this.#snapshot = {
      state: 'starting',
      update: 1,
      ...pick(settings, ['updates', 'tasks', 'group_size']),
      weights: 0,
      running: 0,
      advanced_at: new Date().toISOString(),
      learners: learners.map(({ model, side }) => ({
        model,
        side,
        by_chance: undefined,
        pool: undefined,
        diagnoses: [],
      })),
    };
    this.#write();
  }

  advance(changes: Partial<Snapshot>): void {
    Object.assign(this.#snapshot, changes, { advanced_at: new Date().toISOString() });
  }

  gather(update: number, pools: Pool[]): void {
    this.#pools = pools;
    this.advance({ state: 'playing', update });
  }

  running(running: number): void {
    this.advance({ running });
  }

  chance(rewards: Record<string, number>): void {
    for (const learner of this.#snapshot.learners) learner.by_chance = rewards[learner.side];
  }

  /** A trouble is also logged, when it has lasted some updates. */
  updated(model: string, metrics: Metrics): void {
    const learner = this.#snapshot.learners.find((each) => each.model === model) as LearnerStatus;
    const before = this.#recent.get(model) ?? [];
    const recent = [...before, metrics].slice(-UPDATES_JUDGED);
    const warned = before.length === UPDATES_JUDGED && learner.diagnoses.length > 0;
    this.#recent.set(model, recent);
    learner.diagnoses = diagnose(recent);
    if (recent.length === UPDATES_JUDGED && !warned)
      for (const diagnosis of learner.diagnoses) this.context.report.warn(`${learner.side}: ${diagnosis}`);
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
    this.#snapshot.running = 0;
    this.#write();
  }

  #write(): void {
    for (const [index, learner] of this.#snapshot.learners.entries()) learner.pool = this.#pools[index]?.status();
    try {
      writeJson(fileOf(this.context.workspace, this.context.runId), this.#snapshot);
    } catch {
      // A full disk stops the run where it stores its work, with a better message than a timer could give.
    }
  }
}

export interface Monitor extends Snapshot {
  /** Why nothing is happening, if nothing is. */
  hindrance: string | undefined;
  learners: (LearnerStatus & { curves: Record<string, { update: number; value: number }[]> })[];
}

/** Undefined until a run's online training has begun. */
export async function readMonitor(workspace: Workspace, run: StoredRun): Promise<Monitor | undefined> {
  const snapshot = readJson<Snapshot>(fileOf(workspace, run.id));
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
  if (run.status !== 'running') {
    const why = run.outcome && 'error' in run.outcome ? ` ${run.outcome.error}` : '';
    return `The run is ${run.status}, so nothing is trained.${why}`;
  }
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
