// The Play page, which only the host sees. The host may be playing too, so it gives no role away.

import { existsSync } from 'node:fs';
import { uniq } from 'es-toolkit';
import { SeatMailbox } from '../../agents/seat-mailbox.js';
import { errorOf, readRuns, type StoredRun } from '../../runs/history.js';
import { doubledLimit } from '../../runs/outline.js';
import { peopleVia } from '../../runs/people.js';
import { choicesOf } from './dealing.js';
import { progressAt } from './players.js';
import { desksOf, hidesRoles, isClosed, type Tables } from './tables.js';

const ENDED_TABLES_SHOWN = 5;
const NAMES_A_SEAT = /\bseat \d/i;
const DISCREET_ERROR = 'A turn could not be played. The run’s page says why, and may give a role away.';

export type LobbyPage = ReturnType<typeof lobbyPage>;

/** One person's link. */
interface Place {
  key: string;
  name: string;
  /** In a study it is secret, since it would tell which seats are not models. */
  seat?: number;
  /** Whether the table is known to be waiting for them. */
  awaited: boolean;
  /** In a study. */
  step?: ReturnType<typeof progressAt>['step'];
}

/** `origin` is the address by which other machines reach this server, if they can. */
export function lobbyPage(tables: Tables, origin: string | undefined) {
  const { workspace, host } = tables;
  const runs = readRuns(workspace)
    .filter((run) => peopleVia(workspace, run))
    .reverse();
  const shown = [...runs.filter((run) => !isClosed(run)), ...runs.filter(isClosed).slice(0, ENDED_TABLES_SHOWN)];
  return { ...choicesOf(workspace, host), origin, tables: shown.map((run) => tableOf(tables, run)) };
}

function tableOf(tables: Tables, run: StoredRun) {
  const { id, status, started_at, workflow } = run;
  const mailboxes = SeatMailbox.ofRun(tables.workspace, id);
  return {
    run_id: id,
    status,
    is_study: workflow === 'study',
    open: !isClosed(run),
    paused: tables.isPaused(run),
    out_of_budget: Object.keys(doubledLimit(run, errorOf(run))).length > 0,
    started_at,
    error: hidesRoles(tables.workspace, run) && NAMES_A_SEAT.test(errorOf(run) ?? '') ? DISCREET_ERROR : errorOf(run),
    places: isClosed(run) ? [] : workflow === 'study' ? atDesks(tables, run) : inSeats(tables, mailboxes),
    games: status === 'finished' ? uniq(mailboxes.map(({ gameId }) => gameId)) : [],
  };
}

const inSeats = ({ keyOf }: Tables, mailboxes: SeatMailbox[]): Place[] =>
  mailboxes
    .filter(({ view }) => !view?.ending)
    .map(({ seat, folder, view, question }) => ({
      key: keyOf(folder),
      name: view?.name ?? '',
      seat,
      awaited: Boolean(question?.isOpenly),
    }));

const atDesks = ({ workspace, keyOf }: Tables, run: StoredRun): Place[] =>
  desksOf(workspace, run)
    .filter(({ folder }) => existsSync(folder))
    .map((desk) => {
      const { step, mailbox } = progressAt(workspace, run, desk);
      const awaited =
        step === 'playing'
          ? Boolean(mailbox?.question?.isOpenly)
          : ['welcome', 'guessing', 'result', 'abandoned'].includes(step);
      return { key: keyOf(desk.folder), name: desk.name, awaited, step };
    });
