import { pick } from 'es-toolkit';
import type { StageContext } from '../runs/context.js';
import { writeJson } from '../store/json.js';
import { diagnose, UPDATES_JUDGED } from './diagnoses.js';
import type { Metrics } from './metrics.js';
import { type LearnerStatus, type Snapshot, snapshotFile } from './monitor.js';
import type { Pool } from './pool.js';
import type { Session } from './session.js';

const WRITE_EVERY_MS = 1000;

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
      writeJson(snapshotFile(this.context.workspace, this.context.runId), this.#snapshot);
    } catch {
      // A full disk stops the run where it stores its work, with a better message than a timer could give.
    }
  }
}
