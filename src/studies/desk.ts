import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readJson, writeJson } from '../lib/json.js';
import type { Workspace } from '../store/workspace.js';

/** Where a person sits in one round, if anywhere. */
export interface Placement {
  round: number;
  game_id: string;
  seat: number | null;
}

/**
 * One person's place in a study, from game to game. Like a seat's mailbox, it is made of files, so that the worker and
 * the browser's server can each restart without the other.
 */
export class Desk {
  constructor(
    readonly name: string,
    readonly folder: string,
  ) {}

  static ofStudy(workspace: Workspace, runId: string, people: string[]): Desk[] {
    return people.map((name, index) => new Desk(name, workspace.path('runs', runId, 'people', String(index + 1))));
  }

  /** When they agreed to take part. */
  get consentedAt(): string | undefined {
    return readJson(join(this.folder, 'consent.json'));
  }

  consent(): void {
    if (!this.consentedAt) this.#write('consent.json', new Date().toISOString());
  }

  get isAway(): boolean {
    return existsSync(join(this.folder, 'away'));
  }

  set isAway(away: boolean) {
    mkdirSync(this.folder, { recursive: true });
    if (away) writeFileSync(join(this.folder, 'away'), '');
    else rmSync(join(this.folder, 'away'), { force: true });
  }

  get placement(): Placement | undefined {
    return readJson(join(this.folder, 'placement.json'));
  }

  /** A study that is resumed goes through its rounds again, which must not take anyone back. */
  place(placement: Placement): void {
    if (placement.round > (this.placement?.round ?? 0)) this.#write('placement.json', placement);
  }

  /** Whoever had no seat in the last round has no result to read first. */
  isReadyFor(round: number): boolean {
    const hasRead = !this.placement?.seat || existsSync(join(this.folder, `ready-${round}.json`));
    return this.consentedAt !== undefined && hasRead;
  }

  getReadyFor(round: number): void {
    this.#write(`ready-${round}.json`, true);
  }

  /** The seats that they took for models, or null if they were away when asked. */
  guessIn(round: number): number[] | null | undefined {
    return readJson<{ seats: number[] | null }>(join(this.folder, `guess-${round}.json`))?.seats;
  }

  /** The first guess stands, since the roles are shown after it. */
  guess(round: number, seats: number[] | null): void {
    if (this.guessIn(round) === undefined) this.#write(`guess-${round}.json`, { seats });
  }

  /** Whether that round's game failed. */
  wasAbandoned(round: number): boolean {
    return existsSync(join(this.folder, `abandoned-${round}.json`));
  }

  abandon(round: number): void {
    this.#write(`abandoned-${round}.json`, true);
  }

  #write(name: string, value: unknown): void {
    mkdirSync(this.folder, { recursive: true });
    writeJson(join(this.folder, name), value);
  }
}
