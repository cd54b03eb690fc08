import { createInterface, type Interface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { type PlayerWords, wordsIn } from '../agents/player-words.js';
import { type Question, SeatMailbox, type SeatView } from '../agents/seat-mailbox.js';
import type { Workspace } from '../store/workspace.js';
import { say } from './progress.js';

const POLL_MS = 100;
const QUIT = '/quit';

/** Plays a run's human seats in this terminal. Standard input is touched only once a seat is asked something. */
export class TerminalSeats implements Disposable {
  readonly #linesShown = new Map<string, number>();
  #input: { reader: Interface; lines: AsyncIterator<string> } | undefined;
  /** With several seats at one terminal, the story follows whichever was asked last. */
  #followed: SeatMailbox | undefined;
  #open = true;

  constructor(workspace: Workspace, runId: string, quit: () => void) {
    this.#poll(() => SeatMailbox.ofRun(workspace, runId).filter(({ view }) => view?.via === 'terminal')).then(
      () => this.#open && quit(),
    );
  }

  async #poll(mailboxes: () => SeatMailbox[]): Promise<void> {
    for (; this.#open; await sleep(POLL_MS)) {
      const waiting = mailboxes().flatMap((mailbox) => {
        const { question } = mailbox;
        return question ? [{ mailbox, question }] : [];
      });
      if (this.#followed?.view?.ending) this.#showNewLines();
      this.#followed = waiting[0]?.mailbox ?? this.#followed ?? mailboxes().find(({ view }) => view && !view.ending);
      this.#showNewLines();
      if (!waiting[0]) continue;
      const text = await this.#ask(waiting[0].question);
      if (text === undefined || text.toLowerCase() === QUIT) return;
      if (text) waiting[0].mailbox.answer({ id: waiting[0].question.id, text });
    }
  }

  #showNewLines(): void {
    const { folder = '', view } = this.#followed ?? {};
    if (!view) return;
    if (this.#linesShown.size === 0) say(`\n${view.rules}\n${this.#words.toQuit(QUIT)}`);
    const news = view.story.slice(this.#linesShown.get(folder));
    this.#linesShown.set(folder, view.story.length);
    for (const line of news) say(`${this.#words.tag(view.seat)} ${line}`);
    if (view.ending) this.#close(view.ending, view.roleNames);
  }

  get #words(): PlayerWords {
    return wordsIn(this.#followed?.view?.language);
  }

  #close({ winner, won, seats }: NonNullable<SeatView['ending']>, names: SeatView['roleNames']): void {
    const result = this.#words[winner === 'draw' ? 'draw' : won ? 'won' : 'lost'];
    say(
      `${result} ${this.#words.roles}${seats.map(({ seat, role }) => `${seat} ${names?.[role] ?? role}`).join(', ')}\n`,
    );
    this.#followed = undefined;
  }

  async #ask({ text, choices, problem }: Question): Promise<string | undefined> {
    say(
      `${problem ? this.#words[problem] : `\n${text}`}${choices ? `\n${this.#words.chooseOne}${choices.join(', ')}` : ''}`,
    );
    process.stderr.write('> ');
    if (!this.#input) {
      const reader = createInterface({ input: process.stdin });
      this.#input = { reader, lines: reader[Symbol.asyncIterator]() };
    }
    const { value } = await this.#input.lines.next();
    if (!process.stdin.isTTY) say(value ?? '');
    return value?.trim();
  }

  [Symbol.dispose](): void {
    this.#open = false;
    this.#showNewLines();
    this.#input?.reader.close();
  }
}
