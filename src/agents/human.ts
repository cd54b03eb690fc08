import { setTimeout as sleep } from 'node:timers/promises';
import {
  type BaseMove,
  type Briefing,
  type Decision,
  eventsSeenBy,
  hasWon,
  type Match,
  type Seat,
} from '../games/game.js';
import type { Agent } from './agent.js';
import { LONGEST_ANSWER } from './player-words.js';
import type { Question, SeatMailbox, SeatView } from './seat-mailbox.js';

const POLL_MS = 50;

/** For a person who has a stand-in. */
export interface Attendance {
  /** How long they have for a turn, if there is a limit. */
  seconds: number | undefined;
  isAway(): boolean;
  answered(decision: Decision, move: BaseMove, askedAt: number): void;
  ranOutOfTime(): void;
}

/** The person in one seat of one game. They are asked until they give a legal move, so they never get a fallback. */
export const humanAgent = (
  name: string,
  match: Match,
  mailbox: SeatMailbox,
  table: Pick<SeatView, 'game' | 'language' | 'via'>,
  attendance?: Attendance,
): Agent => ({
  name,
  costly: true,

  watch() {
    const { seat } = mailbox;
    const { rules, story, roleNames } = match.briefing(seat);
    const { outcome, seats } = match;
    const ending = outcome && {
      winner: outcome.winner,
      won: hasWon((seats[seat - 1] as Seat).side, outcome.winner),
      seats: seats.map(({ seat, role }) => ({ seat, role })),
    };
    const events = eventsSeenBy(match.events, seat);
    const { role } = seats[seat - 1] as Seat;
    mailbox.show({ ...table, name, seat, role, roleNames, seats: seats.length, rules, story, events, ending });
  },

  async answer(decision, { halt }) {
    const { question: text, answerWith, ...form } = match.briefing(mailbox.seat).form as NonNullable<Briefing['form']>;
    const askedAt = Date.now();
    const until = attendance?.seconds && askedAt + 1000 * attendance.seconds;
    const question: Question = { id: decision.phase, text, ...form, isOpenly: decision.kind !== 'action', until };
    for (let asked = false; ; await sleep(POLL_MS)) {
      halt.throwIfAborted();
      const { reply } = mailbox;
      if (reply?.id === question.id) {
        const answer = answerWith(reply.text, reply.reason);
        const parsed =
          reply.text.length + (reply.reason?.length ?? 0) > LONGEST_ANSWER ? undefined : decision.parse(answer);
        const isLegal = parsed && 'move' in parsed;
        if (isLegal) mailbox.discard('question');
        else mailbox.ask({ ...question, problem: parsed ? 'illegal' : 'too_long' });
        mailbox.discard('answer');
        asked = true;
        if (!isLegal) continue;
        attendance?.answered(decision, parsed.move, askedAt);
        return { status: 'answered', text: answer };
      }
      const isLate = until && Date.now() > until;
      if (isLate) attendance.ranOutOfTime();
      if (isLate || attendance?.isAway()) {
        mailbox.discard('question');
        return { status: 'absent' };
      }
      if (!asked) mailbox.ask(question);
      asked = true;
      // It came too late for an earlier question.
      if (reply) mailbox.discard('answer');
    }
  },
});
