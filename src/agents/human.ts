import { setTimeout as sleep } from 'node:timers/promises';
import { type Briefing, eventsSeenBy, hasWon, type Match, type Seat } from '../games/game.js';
import type { Agent } from './agent.js';
import type { SeatMailbox, SeatView } from './seat-mailbox.js';

const POLL_MS = 50;
const LONGEST_ANSWER = 5000;

/** The person in one seat of one game. They are asked until they give a legal move, so they never get a fallback. */
export const humanAgent = (
  name: string,
  match: Match,
  mailbox: SeatMailbox,
  table: Pick<SeatView, 'game' | 'language' | 'via'>,
): Agent => ({
  name,
  costly: true,

  watch() {
    const { seat } = mailbox;
    const { rules, story } = match.briefing(seat);
    const { outcome, seats } = match;
    const ending = outcome && {
      winner: outcome.winner,
      won: hasWon((seats[seat - 1] as Seat).side, outcome.winner),
      seats: seats.map(({ seat, role }) => ({ seat, role })),
    };
    const events = eventsSeenBy(match.events, seat);
    const { role } = seats[seat - 1] as Seat;
    mailbox.show({ ...table, seat, role, seats: seats.length, rules, story, events, ending });
  },

  async answer(decision, { halt }) {
    const { question: text, choices, answerWith } = match.briefing(mailbox.seat).form as NonNullable<Briefing['form']>;
    const question = { id: decision.phase, text, choices };
    const problemWith = (typed: string): string | undefined => {
      if (typed.length > LONGEST_ANSWER) return `That is over ${LONGEST_ANSWER} characters.`;
      return 'problem' in decision.parse(answerWith(typed)) ? 'That is not a legal move.' : undefined;
    };
    mailbox.ask(question);
    for (; ; await sleep(POLL_MS)) {
      halt.throwIfAborted();
      const { reply } = mailbox;
      if (!reply) continue;
      const problem = reply.id === question.id ? problemWith(reply.text) : 'That answer came too late.';
      if (problem) mailbox.ask({ ...question, problem });
      else mailbox.discard('question');
      mailbox.discard('answer');
      if (!problem) return { status: 'answered', text: answerWith(reply.text) };
    }
  },
});
