import { pick } from 'es-toolkit';
import { writeJson } from '../../lib/json.js';
import type { Workspace } from '../../store/workspace.js';
import type { TrainingContext } from '../settings.js';
import { diagnose, type Metrics, UPDATES_JUDGED } from './diagnoses.js';
import type { Pool, PoolStatus } from './pool.js';
import type { Session } from './session.js';

const WRITE_EVERY_MS = 1000;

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
  /** The policy version that the server has. */
  weights: number;
  running: number;
  advanced_at: string;
  learners: LearnerStatus[];
}

export const snapshotFile = (workspace: Workspace, runId: string): string =>
  workspace.path('runs', runId, 'monitor.json');

/** Keeps a file up to date with where an online training stands. */
export class MonitorWriter implements Disposable {
  readonly #snapshot: Snapshot;
  readonly #recent = new Map<string, Metrics[]>();
  readonly #timer = setInterval(() => this.#write(), WRITE_EVERY_MS);
  #pools: Pool[] = [];

  constructor(
    private readonly context: TrainingContext,
    { settings, learners }: Session,
  ) {
    this.#snapshot = {
      state: 'starting',
      update: 1,
      ...pick(settings, ['updates', 'group_size']),
      // In self-play, each side of a task is a group.
      tasks: settings.tasks * (settings.self_play ? context.config.plugin.game.sides.length : 1),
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

  gather(update: number, learners: { pool: Pool }[]): void {
    this.#pools = learners.map(({ pool }) => pool);
    this.advance({ state: 'playing', update });
  }

  running(running: number): void {
    this.advance({ running });
  }

  chance(rewards: Record<string, number>): void {
    for (const learner of this.#snapshot.learners) learner.by_chance = rewards[learner.side];
  }

  /** Diagnoses an update, and also logs a problem once it has lasted `UPDATES_JUDGED` updates. */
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
      writeJson(snapshotFile(this.context.workspace, this.context.runId), this.#snapshot);
    } catch {
      // A full disk stops the run where it stores its work, with a better message than a timer could give.
    }
  }
}
