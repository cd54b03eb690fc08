import { SeatMailbox } from '../../agents/seat-mailbox.js';
import type { Config } from '../../config/schema.js';
import { InputError, messageOf } from '../../lib/errors.js';
import { namesIn } from '../../lib/folders.js';
import { errorOf, INTERRUPTED, isLive, readRun, type StoredRun } from '../../runs/history.js';
import { doubledLimit } from '../../runs/outline.js';
import { peopleVia } from '../../runs/people.js';
import { inputOf, parseRequest, type Run } from '../../runs/request.js';
import type { Limits } from '../../stage/budget.js';
import type { Workspace } from '../../store/workspace.js';
import { Desk } from '../../studies/desk.js';

const RETRY_MS = 30_000;

/** What the command line gives the tables. */
export interface Host {
  config: Config;
  /** For each table. */
  limits: Limits;
  execute(run: Run): Promise<unknown>;
  say(message: string): void;
}

export const isClosed = ({ status }: StoredRun): boolean => ['finished', 'cancelled', 'failed'].includes(status);

/** Even a cancelled run can be resumed, so its roles stay secret until it has finished. */
export const hidesRoles = (workspace: Workspace, run: StoredRun): boolean =>
  run.status !== 'finished' && peopleVia(workspace, run) !== undefined;

export const desksOf = (workspace: Workspace, { id, workflow, config }: Run): Desk[] =>
  workflow === 'study' ? Desk.ofStudy(workspace, id, config.study?.people ?? []) : [];

/** The runs that have people in them, some of which this process carries out. */
export class Tables {
  readonly #playing = new Map<string, Promise<unknown>>();
  readonly #resumedAt = new Map<string, number>();

  constructor(
    readonly workspace: Workspace,
    readonly keyOf: (folder: string) => string,
    readonly host: Host,
  ) {}

  /** The ids of the runs at which people have sat, or have been given links. It reads no file. */
  withLinks(): string[] {
    const has = (id: string): boolean =>
      ['desks', 'people'].some((name) => namesIn(this.workspace.path('runs', id, name)).length > 0);
    return namesIn(this.workspace.path('runs')).filter(has);
  }

  /** A key for each table that is open, or is being set up here. Between a study's games, the last one is secret still. */
  hostKeys(): string[] {
    const { workspace } = this;
    const hasOpenSeat = (id: string): boolean => SeatMailbox.ofRun(workspace, id).some(({ view }) => !view?.ending);
    const isOpen = (id: string): boolean => {
      const run = readRun(workspace, id);
      return !(run && isClosed(run)) && (this.#playing.has(id) || run?.workflow === 'study' || hasOpenSeat(id));
    };
    const candidates = new Set([...this.#playing.keys(), ...this.withLinks()]);
    return [...candidates].filter(isOpen).map((id) => this.keyOf(workspace.path('runs', id)));
  }

  play(run: Run): void {
    const played = this.host
      .execute(run)
      .catch((error) => this.host.say(`${run.id}: ${messageOf(error)}`))
      .finally(() => this.#playing.delete(run.id));
    this.#playing.set(run.id, played);
  }

  isPaused(run: StoredRun): boolean {
    return !isClosed(run) && !isLive(run.status) && !this.#playing.has(run.id);
  }

  /** A run that stopped at its budget is given as much again. */
  resume(run: StoredRun): void {
    if (!this.isPaused(run)) throw new InputError(`${run.id} is not paused`);
    this.play(parseRequest(run.workflow, { ...inputOf(run), ...doubledLimit(run, errorOf(run)) }, run.id));
  }

  /** For when one of its players returns. Only the host may resume a run that stopped for another reason. */
  resumeIfInterrupted(run: StoredRun): void {
    const interrupted = run.status === 'interrupted' || errorOf(run) === INTERRUPTED;
    if (!interrupted || !this.isPaused(run) || Date.now() - (this.#resumedAt.get(run.id) ?? 0) < RETRY_MS) return;
    this.#resumedAt.set(run.id, Date.now());
    this.resume(run);
  }

  async idle(): Promise<void> {
    await Promise.all(this.#playing.values());
  }
}
