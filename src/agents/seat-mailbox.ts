import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { namesIn } from '../lib/folders.js';
import { readJson, writeJson } from '../lib/json.js';
import type { Workspace } from '../store/workspace.js';

/** All that the person in a seat may see. */
export interface SeatView {
  game: string;
  language: string;
  /** A terminal leaves a browser's seats alone. */
  via: 'terminal' | 'browser';
  /** The person's own. */
  name: string;
  seat: number;
  role: string;
  roleNames?: Record<string, string>;
  seats: number;
  rules: string;
  story: string[];
  /** Without their audiences, which would say who else was told. */
  events: { type: string }[];
  /** Once the game is over. */
  ending?: { winner: string; won: boolean; seats: { seat: number; role: string }[] };
}

export interface Question {
  /** The phase, in which a seat is asked at most once. */
  id: string;
  text: string;
  choices: string[] | null;
  takesReason?: boolean;
  /** Whether the whole table knows that this seat is being asked. At night, that would give its role away. */
  isOpenly: boolean;
  /** When a stand-in will answer, if there is a clock. */
  until?: number;
  /** Why the last answer was not taken. */
  problem?: 'illegal' | 'too_long';
}

export interface PersonsAnswer {
  /** The question's. */
  id: string;
  text: string;
  reason?: string;
}

/**
 * Passes messages between a worker and a person's terminal or browser. They are files, so
 * either side can stop and come back.
 */
export class SeatMailbox {
  constructor(readonly folder: string) {}

  static open(workspace: Workspace, runId: string, gameId: string, seat: number): SeatMailbox {
    const folder = workspace.path('runs', runId, 'desks', `${gameId}-${String(seat).padStart(2, '0')}`);
    mkdirSync(folder, { recursive: true });
    return new SeatMailbox(folder);
  }

  /** By game, and then by seat. */
  static ofRun(workspace: Workspace, runId: string): SeatMailbox[] {
    const folder = workspace.path('runs', runId, 'desks');
    return namesIn(folder).map((name) => new SeatMailbox(join(folder, name)));
  }

  get gameId(): string {
    return basename(this.folder).split('-')[0] as string;
  }

  get seat(): number {
    return Number(basename(this.folder).split('-')[1]);
  }

  get view(): SeatView | undefined {
    return readJson(this.#file('view'));
  }

  /** Only news is written, so that replaying a game after a restart does not rewind the view. An ending may add no line. */
  show(view: SeatView): void {
    if (view.ending || view.story.length > (this.view?.story.length ?? -1)) writeJson(this.#file('view'), view);
  }

  /** The question that waits for the person, if one does. */
  get question(): Question | undefined {
    // In this order: the worker takes an answer away only after it has replaced or withdrawn the question.
    return existsSync(this.#file('answer')) ? undefined : readJson(this.#file('question'));
  }

  ask(question: Question): void {
    writeJson(this.#file('question'), question);
  }

  answer(answer: PersonsAnswer): void {
    writeJson(this.#file('answer'), answer);
  }

  get reply(): PersonsAnswer | undefined {
    return readJson(this.#file('answer'));
  }

  discard(name: 'question' | 'answer'): void {
    rmSync(this.#file(name), { force: true });
  }

  #file(name: string): string {
    return join(this.folder, `${name}.json`);
  }
}
