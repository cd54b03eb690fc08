import { type ReactNode, useEffect, useRef } from 'react';
import type { SeatView } from '../../../agents/seat-mailbox.js';
import { SeatChip } from '../../../skins/seat-chip.js';
import { Card } from '../parts/card.js';
import { useWords } from '../parts/language.js';
import { skinFor } from '../replay/skins.js';

function Story({ view }: { view: SeatView }): ReactNode {
  const skin = skinFor(view.game, view.language);
  const list = useRef<HTMLOListElement>(null);
  useEffect(() => {
    const box = list.current as HTMLOListElement;
    // A form that opens below takes room from the list, and must not push the last speech out of sight.
    const toEnd = (): void => box.scrollTo({ top: box.scrollHeight });
    const [resizes, additions] = [new ResizeObserver(toEnd), new MutationObserver(toEnd)];
    resizes.observe(box);
    additions.observe(box, { childList: true });
    return () => {
      resizes.disconnect();
      additions.disconnect();
    };
  }, []);
  return (
    <ol className="timeline" ref={list} aria-label={useWords().story}>
      {[...view.events.entries()]
        .filter(([, event]) => skin.shows(event, view.seat))
        .map(([position, event]) => (
          <li key={position} className="moment">
            {skin.speakerOf(event) !== undefined && <SeatChip seat={skin.speakerOf(event) as number} />}
            <div className="said">
              <skin.Event event={event} before={view.events.slice(0, position)} language={view.language} />
            </div>
          </li>
        ))}
    </ol>
  );
}

/** The game from one seat. `phase` is that of its open question, and `children` stand under the story. */
export function SeatedTable({
  view,
  phase,
  children,
}: {
  view: SeatView;
  phase: string | undefined;
  children: ReactNode;
}): ReactNode {
  const { seat, seats, events, ending } = view;
  const skin = skinFor(view.game, view.language);
  const table = ending?.seats ?? Array.from({ length: seats }, (_, index) => ({ seat: index + 1 }));
  return (
    <div className="playing">
      <div className="stack">
        <Card>
          <skin.Table
            seats={table}
            events={events}
            moves={[]}
            viewer={seat}
            active={phase ? seat : undefined}
            phase={phase}
          />
        </Card>
        <details className="card">
          <summary>{useWords().rules}</summary>
          <p className="rules">{view.rules}</p>
        </details>
      </div>
      <Card>
        <Story view={view} />
        {children}
      </Card>
    </div>
  );
}
