// All that a player's link reaches: one seat of one game, or one person's desk in a study.

import { z } from 'zod';
import { type Question, SeatMailbox, type SeatView } from '../../agents/seat-mailbox.js';
import { setupFor } from '../../arena/schedule.js';
import { withPlugin } from '../../config/schema.js';
import { InputError } from '../../lib/errors.js';
import { isLive, readRun, type StoredRun } from '../../runs/history.js';
import type { Workspace } from '../../store/workspace.js';
import type { Desk } from '../../studies/desk.js';
import type { Study } from '../../studies/settings.js';
import { isKey } from '../keys.js';
import { desksOf, isClosed, type Tables } from './tables.js';

export const playerAction = z.discriminatedUnion('action', [
  z.strictObject({ action: z.literal('answer'), id: z.string(), text: z.string(), reason: z.string().optional() }),
  z.strictObject({ action: z.literal('guess'), round: z.int(), seats: z.array(z.int().min(1)) }),
  z.strictObject({ action: z.literal('next'), round: z.int() }),
  z.strictObject({ action: z.enum(['consent', 'leave', 'return']) }),
]);
export type PlayerAction = z.infer<typeof playerAction>;

type Step = 'welcome' | 'gathering' | 'playing' | 'guessing' | 'result' | 'abandoned' | 'sitting_out' | 'away' | 'done';

/** A run's error may name a seat's role or its agent, so it is not here. */
export interface PlayerPage {
  language: string | undefined;
  status: 'playing' | 'paused' | 'closed';
  view?: SeatView;
  /** The clock is sent as a duration, since a phone's own may be wrong. */
  question?: Omit<Question, 'until' | 'isOpenly'> & { seconds_left?: number };
  /** Once it is over. A study has no replay, which would show who played. */
  game_id?: string;
  study?: { name: string; step: Step; round: number; games: number; consent?: string };
}

interface Link {
  runId: string;
  mailbox?: SeatMailbox;
  desk?: Desk;
  language?: string;
}

/** How far one person has come in a study. */
export function progressAt(
  workspace: Workspace,
  run: StoredRun,
  desk: Desk,
): { step: Step; round: number; mailbox?: SeatMailbox } {
  const { games, seating } = run.config.study as Study;
  const { round = 0, game_id = '', seat = null } = desk.placement ?? {};
  const mailbox = SeatMailbox.ofRun(workspace, run.id).find((each) => each.gameId === game_id && each.seat === seat);
  const stepNow = (): Step => {
    if (desk.isAway) return 'away';
    if (!desk.consentedAt) return 'welcome';
    if (round === 0) return 'gathering';
    if (!seat) return round === games ? 'done' : 'sitting_out';
    if (desk.wasAbandoned(round))
      return round === games ? 'done' : desk.isReadyFor(round + 1) ? 'gathering' : 'abandoned';
    if (!mailbox?.view?.ending) return 'playing';
    if (seating === 'mixed' && desk.guessIn(round) === undefined) return 'guessing';
    return round === games ? 'done' : desk.isReadyFor(round + 1) ? 'gathering' : 'result';
  };
  return { step: stepNow(), round, mailbox };
}

function questionAt(mailbox: SeatMailbox | undefined): PlayerPage['question'] {
  const asked = mailbox?.question;
  if (!asked) return undefined;
  const { until, isOpenly: _isOpenly, ...question } = asked;
  return { ...question, seconds_left: until && Math.max(0, Math.floor((until - Date.now()) / 1000)) };
}

function languageOf({ config }: StoredRun): string {
  const loaded = withPlugin(config);
  return loaded.plugin.game.describe(setupFor(loaded, 'study', 0).options).language;
}

export class Players {
  readonly #links = new Map<string, Link>();

  constructor(private readonly tables: Tables) {}

  page(key: string): PlayerPage | undefined {
    const { workspace } = this.tables;
    const { runId = '', desk, mailbox: own, language } = this.#find(key) ?? {};
    const run = readRun(workspace, runId);
    if (!run) return undefined;
    const status = isClosed(run) ? 'closed' : isLive(run.status) ? 'playing' : 'paused';
    if (!desk) {
      const { view, gameId } = own as SeatMailbox;
      if (view?.via === 'browser' && !view.ending) this.tables.resumeIfInterrupted(run);
      const game_id = view?.ending && run.status === 'finished' ? gameId : undefined;
      return { language: view?.language, status, view, question: isClosed(run) ? undefined : questionAt(own), game_id };
    }
    const { step, round, mailbox } = progressAt(workspace, run, desk);
    const { games, consent } = run.config.study as Study;
    if (step !== 'away') this.tables.resumeIfInterrupted(run);
    const view =
      ['playing', 'guessing', 'result', 'done'].includes(step) && !desk.wasAbandoned(round) ? mailbox?.view : undefined;
    return {
      language,
      status,
      // The view is read after the step, and the game may have ended in between.
      view: view && (['result', 'done'].includes(step) ? view : { ...view, ending: undefined }),
      question: step === 'playing' && !isClosed(run) ? questionAt(mailbox) : undefined,
      study: { name: desk.name, step, round, games, consent: step === 'welcome' ? consent?.text : undefined },
    };
  }

  /** An action that comes too late, as from a second tab, changes nothing. */
  act(key: string, request: PlayerAction): PlayerPage | undefined {
    const { workspace } = this.tables;
    const { runId = '', desk, mailbox: own } = this.#find(key) ?? {};
    const run = readRun(workspace, runId);
    if (!run) return undefined;
    const { step, round, mailbox = own } = desk ? progressAt(workspace, run, desk) : {};
    if (request.action === 'answer') {
      const { id, text, reason } = request;
      if (mailbox?.question?.id === id) mailbox.answer({ id, text, reason });
    } else if (!desk) throw new InputError('That is only for a study');
    else if (request.action === 'consent') desk.consent();
    else if (request.action === 'guess' && step === 'guessing' && request.round === round)
      desk.guess(round, request.seats);
    else if (request.action === 'next' && (step === 'result' || step === 'abandoned') && request.round === round)
      desk.getReadyFor(round + 1);
    else if (request.action === 'leave' || request.action === 'return') desk.isAway = request.action === 'leave';
    return this.page(key);
  }

  #find(key: string): Link | undefined {
    const { workspace, keyOf } = this.tables;
    const fits = ({ folder }: { folder: string }): boolean => isKey(key, keyOf(folder));
    for (const runId of this.#links.has(key) ? [] : this.tables.withLinks()) {
      const run = readRun(workspace, runId);
      const desk = run && desksOf(workspace, run).find(fits);
      const mailbox = run?.workflow === 'study' ? undefined : SeatMailbox.ofRun(workspace, runId).find(fits);
      if (desk || mailbox) this.#links.set(key, { runId, desk, mailbox, language: desk && languageOf(run) });
    }
    return this.#links.get(key);
  }
}
