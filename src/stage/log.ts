import { appendFileSync } from 'node:fs';
import { ifThereIsRoom } from '../lib/errors.js';
import type { Cost } from './budget.js';

export type News = { time: string; stage: string } & (
  | { level: 'note' | 'warning'; message: string }
  | {
      level: 'progress';
      task: string;
      done: number;
      total: number;
      per_second: number | null;
      seconds_left: number | null;
      detail: string;
    }
);

/** Besides news, a log marks where each stage and each training begins, and says what each stage's output cost. */
export type LogEntry =
  | News
  | ({ time: string; stage: string } & (
      | { level: 'start' }
      | { level: 'training'; model: string }
      | ({ level: 'cost'; output: string } & Cost)
    ));

export const isNews = (entry: LogEntry): entry is News => ['note', 'warning', 'progress'].includes(entry.level);

interface OtherFiles {
  /** The log of the run's sweep, which gets its news too. */
  sweepFile?: string;
  /** What the run's trackers read, if it has any. */
  metricsFile?: string;
}

const PROGRESS_EVERY_MS = 2000;

/** Writes a stage's news to its run's log, which the command line follows. */
export class Reporter {
  readonly #warned = new Set<string>();
  /** How far the stage has come, whether or not that has been logged. */
  latest: { task: string; done: number; total: number } | undefined;
  #loggedAt = Date.now();
  #task: { name: string; startedAt: number; startedFrom: number } | undefined;

  constructor(
    private readonly file: string,
    private readonly stage: string,
    private readonly others: OtherFiles = {},
  ) {}

  start(): void {
    this.#write({ level: 'start' });
  }

  training(model: string): void {
    this.#write({ level: 'training', model });
  }

  /** What the calls behind an output cost, whichever run paid for them. */
  cost(output: string, { tokens, dollars }: Cost): void {
    this.#write({ level: 'cost', output, tokens, dollars });
  }

  /** One step of a curve. `subject` tells apart several curves of one kind, such as a league's models. A repeat does no harm. */
  metrics(kind: string, subject: string, step: number, metrics: Record<string, number | null>): void {
    const { metricsFile } = this.others;
    const line = `${JSON.stringify({ time: Date.now(), kind, subject, step, metrics })}\n`;
    if (metricsFile) ifThereIsRoom(() => appendFileSync(metricsFile, line));
  }

  note(message: string): void {
    this.#write({ level: 'note', message });
  }

  /** The same warning is given once. */
  warn(message: string): void {
    if (!this.#warned.has(message)) this.#write({ level: 'warning', message });
    this.#warned.add(message);
  }

  progress(task: string, done: number, total: number, detail = ''): void {
    const now = Date.now();
    this.latest = { task, done, total };
    if (this.#task?.name !== task || done < this.#task.startedFrom) {
      this.#task = { name: task, startedAt: now, startedFrom: done };
    }
    const { startedAt, startedFrom } = this.#task;
    if (now - this.#loggedAt < PROGRESS_EVERY_MS || done === total) return;
    // Work that was finished before a restart says nothing about the pace.
    const sampleSize = done - startedFrom;
    // The first few to finish say little either, since many are under way at once.
    const secondsEach = sampleSize >= Math.min(total / 20, 100) ? (now - startedAt) / 1000 / sampleSize : null;
    const seconds_left = secondsEach && Math.ceil(secondsEach * (total - done));
    const per_second = secondsEach && 1 / secondsEach;
    this.#write({ level: 'progress', task, done, total, per_second, seconds_left, detail });
  }

  /** For a stage that ends early: most progress is never logged, but the last must be. */
  halted(): void {
    if (this.latest)
      this.#write({ level: 'progress', ...this.latest, per_second: null, seconds_left: null, detail: '' });
  }

  #write(entry: object): void {
    this.#loggedAt = Date.now();
    const line = `${JSON.stringify({ time: new Date().toISOString(), stage: this.stage, ...entry })}\n`;
    // With the disk full, the worker's terminal is the only place left to say so.
    if (!ifThereIsRoom(() => appendFileSync(this.file, line)) && 'message' in entry) process.stderr.write(line);
    const { sweepFile } = this.others;
    if (sweepFile && ('message' in entry || 'task' in entry)) ifThereIsRoom(() => appendFileSync(sweepFile, line));
  }
}
