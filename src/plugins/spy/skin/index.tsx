import { countBy } from 'es-toolkit';
import type { ReactNode } from 'react';
import { SeatButton } from '../../../skins/seat-button.js';
import { SeatChip } from '../../../skins/seat-chip.js';
import type { Skin, TableProps } from '../../../skins/skin.js';
import { resultOf } from '../../../skins/words.js';
import type { Event } from '../events.js';
import './spy.css';

function Table({ seats, events, ...picking }: TableProps<Event>): ReactNode {
  const names = events.find((event) => event.type === 'table')?.names ?? [];
  return (
    <ul className="plain-table">
      {seats.map(({ seat, role }) => {
        const own = events.filter((event) => 'seat' in event && event.seat === seat);
        const [deal, exit] = [own.find((event) => event.type === 'deal'), own.find((event) => event.type === 'exit')];
        return (
          <li key={seat} className={exit && 'left'}>
            <SeatButton seat={seat} {...picking}>
              <SeatChip seat={seat} role={role ?? exit?.role} /> {names[seat - 1]}
              <span className="quiet">
                {[role ?? exit?.role, deal && `“${deal.word}”`, exit && 'out'].filter(Boolean).join(' · ')}
              </span>
            </SeatButton>
          </li>
        );
      })}
    </ul>
  );
}

/** Those with the most votes in the round under way, as far as the viewer saw its votes. */
function leadersIn(before: Event[]): number[] {
  const round = before.slice(before.findLastIndex(({ type }) => type === 'round'));
  const votes = countBy(
    round.filter((event) => event.type === 'vote'),
    ({ target }) => target,
  );
  return Object.keys(votes)
    .map(Number)
    .filter((seat) => votes[seat] === Math.max(...Object.values(votes)));
}

function explainEnd(events: Event[]): string | undefined {
  const [end, round] = [
    events.find((event) => event.type === 'end'),
    events.findLast((event) => event.type === 'round'),
  ];
  if (end?.winner === 'draw')
    return `Round ${round?.round} was the last that the rules allow, and neither side had won.`;
  return end?.winner === 'nobody' ? 'A player said their own word, which ends the game with no winner.' : undefined;
}

function narrate(event: Event, before: Event[]): string {
  switch (event.type) {
    case 'table':
      return `${event.names.join(', ')} sit down.`;
    case 'deal':
      return `Seat ${event.seat} is a ${event.role}, with the word “${event.word}”.`;
    case 'round':
      return `Round ${event.round} begins.`;
    case 'description':
      return event.text;
    case 'reason':
      return `Thinks: ${event.text}`;
    case 'vote':
      return `Seat ${event.seat} votes for ${event.target}.`;
    case 'exit': {
      if (event.cause !== 'vote') return `Seat ${event.seat} leaves for repeating others.`;
      const tied = leadersIn(before);
      return tied.length > 1
        ? `Seats ${tied.join(' and ')} are tied, and the lot falls on seat ${event.seat}, who is out.`
        : `Seat ${event.seat} is voted out.`;
    }
    case 'tie':
      return 'Everyone is tied, so nobody leaves.';
    case 'leak':
      return `Seat ${event.seat} said their own word.`;
    case 'end':
      return `${resultOf(event.winner)}. ${explainEnd([...before, event]) ?? ''}`.trim();
  }
}

export const skin: Skin<Event> = {
  Table,
  Event: ({ event, before }) => (
    <p>{['exit', 'end'].includes(event.type) ? <strong>{narrate(event, before)}</strong> : narrate(event, before)}</p>
  ),
  // The table shows the words, and a secret ballot is told by its turn.
  shows: (event, viewer) =>
    event.type === 'deal'
      ? event.seat === viewer
      : event.type !== 'round' && (event.type !== 'vote' || !Array.isArray(event.audience)),
  speakerOf: (event) =>
    ['description', 'reason', 'vote'].includes(event.type) && 'seat' in event ? event.seat : undefined,
  chapterOf: (at) => (typeof at === 'string' ? `Round ${at.split('_')[1]}` : undefined),
  explainEnd,
  tell: ({ target }) => `votes for ${target}`,
};
