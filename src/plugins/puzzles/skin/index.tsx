import type { ReactNode } from 'react';
import { LabelBadge } from '../../../skins/badge.js';
import type { Skin, TableProps } from '../../../skins/skin.js';
import type { Event } from '../trajectory.js';
import { closingOf } from '../wording.js';
import './puzzles.css';

const ranOutOfTurns = (event: Event | undefined): boolean =>
  event?.type === 'step' && event.text.endsWith(closingOf(false, true));

function explainEnd(events: Event[]): string | undefined {
  const last = events.at(-1);
  const steps = events.filter(({ type }) => type === 'step');
  if (last?.type === 'truncated') return `The trajectory used up its tokens or its time in episode ${last.episode}.`;
  if (last?.type === 'step' && last.won === undefined)
    return `The trajectory reached its limit of ${steps.length} steps, in the middle of episode ${last.episode}.`;
  const turns = steps.filter(({ episode }) => episode === last?.episode).length;
  return ranOutOfTurns(last) ? `Episode ${last?.episode} reached its limit of ${turns} turns.` : undefined;
}

function Table({ seats, events }: TableProps<Event>): ReactNode {
  const episodes = events
    .filter((event) => event.type === 'episode')
    .map(({ episode }) => {
      const steps = events.filter((event) => event.type === 'step' && event.episode === episode);
      const last = steps.at(-1);
      return {
        episode,
        steps: steps.length,
        won: last?.type === 'step' ? last.won : undefined,
        timedOut: ranOutOfTurns(last),
      };
    });
  return (
    <div className="episodes">
      <code className="clipped quiet">{seats[0]?.agent}</code>
      <ol>
        {episodes.map(({ episode, steps, won, timedOut }) => (
          <li key={episode}>
            Episode {episode} <span className="quiet">{steps === 1 ? '1 step' : `${steps} steps`}</span>
            {won !== undefined && (
              <LabelBadge label={won}>{won ? 'won' : timedOut ? 'out of turns' : 'lost'}</LabelBadge>
            )}
          </li>
        ))}
      </ol>
    </div>
  );
}

function Narration({ event }: { event: Event }): ReactNode {
  if (event.type === 'truncated') return <p>The tokens or the time ran out.</p>;
  return (
    <>
      {event.type === 'step' && (
        <p className="clipped">
          <strong>{event.action || '(no action)'}</strong>
        </p>
      )}
      <p className="observation">{event.text}</p>
    </>
  );
}

export const skin: Skin<Event> = {
  Table,
  Event: Narration,
  shows: () => true,
  speakerOf: (event) => (event.type === 'episode' ? undefined : 1),
  chapterOf: (at) => `Episode ${typeof at === 'string' ? at.split('_')[1] : at.episode}`,
  tell: () => '',
  explainEnd,
};
