import { Fragment, type ReactNode, useEffect, useRef } from 'react';
import { isSeenBy } from '../../../games/game.js';
import { Badge, LabelBadge } from '../../../skins/badge.js';
import { SeatChip } from '../../../skins/seat-chip.js';
import type { Skin, Turn } from '../../../skins/skin.js';
import type { Replay } from '../../data/replay.js';
import { useWords } from '../parts/language.js';
import type { Moment } from './moments.js';

interface Props {
  replay: Replay;
  skin: Skin;
  moments: Moment[];
  current: Moment;
  viewer: number | undefined;
  onPick(moment: Moment): void;
}

/** A turn shows the labels of one rule set, the default if it has labelled this game. The inspector has them all. */
function Marks({ turn, replay: { labels, overrules, verdicts } }: { turn: Turn; replay: Replay }): ReactNode {
  const overrule = overrules.find((row) => row.turn === turn.turn);
  const own = labels.filter((row) => row.turn === turn.turn && row.rule_set === labels[0]?.rule_set);
  const rejected = verdicts.some((row) => row.turn === turn.turn && row.contradiction);
  return (
    <span className="marks">
      {turn.fallback && <Badge tone="warn">fallback</Badge>}
      {turn.stand_in && <Badge tone="warn">stand-in</Badge>}
      {rejected && !overrule && <LabelBadge label="bad">rejected</LabelBadge>}
      {overrule?.label ? (
        <LabelBadge label={overrule.label}>overruled</LabelBadge>
      ) : (
        [...new Set(own.map(({ good }) => good))].map((good) => <LabelBadge key={String(good)} label={good} />)
      )}
    </span>
  );
}

export function Timeline({ replay, skin, moments, current, viewer, onPick }: Props): ReactNode {
  const words = useWords();
  const list = useRef<HTMLOListElement>(null);
  useEffect(() => {
    // Only the list scrolls. On a phone, the page moving would take the table out of sight.
    const [box, row] = [list.current, list.current?.querySelector<HTMLElement>(`[data-moment="${current.id}"]`)];
    if (!box || !row) return;
    const [top, bottom] = [row.offsetTop - 48, row.offsetTop + row.offsetHeight + 48];
    const inSight = top >= box.scrollTop && bottom <= box.scrollTop + box.clientHeight;
    if (!inSight) box.scrollTop = Math.min(top, (top + bottom - box.clientHeight) / 2);
  }, [current]);

  const seenBefore = ({ happened }: Moment) =>
    replay.events.slice(0, happened - 1).filter((event) => !viewer || isSeenBy(event, viewer));
  let chapter: string | undefined;
  const position = moments.indexOf(current);
  return (
    <ol className="timeline" ref={list} aria-label={words.timeline}>
      {moments.map((moment, index) => {
        const { id, turn, event } = moment;
        const before = chapter;
        chapter = skin.chapterOf(turn?.phase ?? (event as NonNullable<typeof event>)) ?? before;
        const open = turn && (viewer === undefined || viewer === turn.seat);
        const role = open ? replay.seats[turn.seat - 1]?.role : undefined;
        return (
          <Fragment key={id}>
            {chapter !== before && <li className="chapter">{chapter}</li>}
            <li
              data-moment={id}
              className={`moment ${index > position ? 'later' : ''}`}
              aria-current={moment === current}
            >
              <button
                type="button"
                className="pick"
                aria-label={turn ? words.turn(id) : words.event(id.slice(1))}
                onClick={() => onPick(moment)}
              />
              {turn && <SeatChip seat={turn.seat} role={role} />}
              <div className="said">
                {turn && !viewer && <Marks turn={turn} replay={replay} />}
                {event ? (
                  <skin.Event event={event} before={seenBefore(moment)} language={replay.game.language} />
                ) : (
                  <p>{turn && skin.tell(turn)}</p>
                )}
              </div>
            </li>
          </Fragment>
        );
      })}
    </ol>
  );
}
