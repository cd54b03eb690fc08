import { groupBy } from 'es-toolkit';
import type { ReactNode } from 'react';
import type { SeenEvent } from './knowledge.js';
import type { Words } from './words.js';

export function Narration({ event, language, words }: { event: SeenEvent; language: string; words: Words }): ReactNode {
  const tally = Object.entries(groupBy(event.type === 'ballot' ? event.votes : [], ({ target }) => String(target)));
  return (
    <>
      <p data-event={event.type} lang={'text' in event ? language : undefined}>
        {words.sentence(event)}
      </p>
      {tally
        .sort(([, a], [, b]) => b.length - a.length)
        .map(([key, votes]) => (
          <p key={key} className="quiet">
            {words.tally(
              votes.map(({ seat }) => seat),
              votes[0]?.target ?? null,
            )}
          </p>
        ))}
    </>
  );
}
