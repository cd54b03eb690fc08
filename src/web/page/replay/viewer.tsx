import { clamp } from 'es-toolkit';
import { ChevronLeft, ChevronRight } from 'lucide-react';
import { type ReactNode, useContext, useEffect, useMemo } from 'react';
import { isSeenBy } from '../../../games/game.js';
import { resultOf } from '../../../skins/words.js';
import type { Replay } from '../../data/replay.js';
import { Card } from '../parts/card.js';
import { Heading } from '../parts/heading.js';
import { Language, useWords } from '../parts/language.js';
import { Problem } from '../parts/loaded.js';
import { Inspector, type Overruling } from './inspector.js';
import { isKnown, type Moment, momentsOf } from './moments.js';
import { Overview } from './overview.js';
import { skinFor } from './skins.js';
import { Timeline } from './timeline.js';

/** A moment of a game, and the seat from which it is seen. */
export interface Place {
  moment: string | undefined;
  viewer: number | undefined;
}

interface Props {
  replay: Replay;
  place: Place;
  goTo(place: Place): void;
  controls?: ReactNode;
  overruling?: Overruling;
  /** A player sees the table and the timeline, in the game's language. */
  guest?: boolean;
}

const STEPS = new Map(Object.entries({ ArrowRight: 1, j: 1, ArrowLeft: -1, k: -1, End: Infinity, Home: -Infinity }));

function useKeys(onKey: (key: string) => boolean): void {
  useEffect(() => {
    const listener = (event: KeyboardEvent): void => {
      const typing = (event.target as Element).closest('input, textarea, select');
      if (!typing && !event.metaKey && !event.ctrlKey && !event.altKey && onKey(event.key)) event.preventDefault();
    };
    addEventListener('keydown', listener);
    return () => removeEventListener('keydown', listener);
  }, [onKey]);
}

export function ReplayViewer({ replay, place, goTo, controls, overruling, guest }: Props): ReactNode {
  const { game, seats, events } = replay;
  const [skin, words] = [skinFor(game.game, useContext(Language)), useWords()];
  const viewer = seats.find(({ seat }) => seat === place.viewer)?.seat;
  const all = useMemo(() => momentsOf(replay, skin), [replay, skin]);
  const known = all.filter((moment) => isKnown(moment, viewer, skin));
  // A moment that this seat knew nothing of shows as the last one that it did know.
  const past = all
    .slice(0, all.findIndex(({ id }) => id === place.moment) + 1)
    .filter((moment) => known.includes(moment));
  const current = (past.at(-1) ?? known[0]) as Moment;
  const position = known.indexOf(current);
  const last = known.length - 1;

  const stepTo = (index: number): void => goTo({ viewer, moment: known[clamp(index, 0, last)]?.id });
  const lookFrom = (seat: number): void => goTo({ moment: place.moment, viewer: seat || undefined });
  useKeys((key) => {
    const step = STEPS.get(key);
    if (step) stepTo(position + step);
    else if (/^\d$/.test(key) && Number(key) <= seats.length) lookFrom(Number(key));
    else return false;
    return true;
  });

  const { turn, happened } = current;
  const untold = past
    .filter((moment) => moment.happened === happened && !moment.event)
    .flatMap((moment) => moment.turn ?? []);
  return (
    <>
      <Heading
        title={guest ? words.replay : `Game ${game.game_id}`}
        about={
          !guest &&
          [!viewer && resultOf(game.winner), game.board, game.source, game.language].filter(Boolean).join(' · ')
        }
      >
        <select
          aria-label={words.pointOfView}
          className={viewer ? 'chosen' : ''}
          value={viewer ?? 0}
          onChange={({ target }) => {
            lookFrom(Number(target.value));
            target.blur();
          }}
        >
          <option value={0}>{words.allSeeing}</option>
          {seats.map(({ seat }) => (
            <option key={seat} value={seat}>
              {words.asSeat(seat)}
            </option>
          ))}
        </select>
        {controls}
      </Heading>
      {!guest && place.moment && !all.some(({ id }) => id === place.moment) && (
        <Problem>This game has no turn {place.moment}, so here is its start.</Problem>
      )}
      <div className="replay">
        <Card>
          <skin.Table
            seats={seats.map((seat) => (!viewer || seat.seat === viewer ? seat : { seat: seat.seat }))}
            events={events.slice(0, happened).filter((event) => !viewer || isSeenBy(event, viewer))}
            moves={untold}
            viewer={viewer}
            active={turn?.seat}
            phase={turn?.phase}
            onPick={(seat) => lookFrom(seat === viewer ? 0 : seat)}
          />
        </Card>
        <Card>
          <Timeline
            replay={replay}
            skin={skin}
            // A seat does not know what is still to come.
            moments={viewer ? known.slice(0, position + 1) : known}
            current={current}
            viewer={viewer}
            onPick={({ id }) => goTo({ viewer, moment: id })}
          />
          <footer className="stepper">
            <button
              type="button"
              aria-label={words.stepBack}
              disabled={position === 0}
              onClick={() => stepTo(position - 1)}
            >
              <ChevronLeft />
            </button>
            <input
              type="range"
              aria-label={words.position}
              min={0}
              max={last}
              value={position}
              onChange={({ target }) => stepTo(Number(target.value))}
            />
            <button
              type="button"
              aria-label={words.stepOn}
              disabled={position === last}
              onClick={() => stepTo(position + 1)}
            >
              <ChevronRight />
            </button>
          </footer>
        </Card>
        <Card>
          {turn && !guest && (!viewer || viewer === turn.seat) ? (
            <Inspector turn={turn} replay={replay} overruling={overruling} hindsight={!viewer} />
          ) : (
            <Overview replay={replay} skin={skin} viewer={viewer} guest={guest} />
          )}
        </Card>
      </div>
    </>
  );
}
