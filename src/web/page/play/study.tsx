import { range, xor } from 'es-toolkit';
import { type ReactNode, useState } from 'react';
import type { SeatView } from '../../../agents/seat-mailbox.js';
import type { PlayerAction, PlayerPage } from '../../play/players.js';
import { ActionButton } from '../parts/action-button.js';
import { Card } from '../parts/card.js';
import { useWords } from '../parts/language.js';

type Study = NonNullable<PlayerPage['study']>;
export type Act = (action: PlayerAction) => Promise<unknown>;

type ButtonProps = { act: Act; action: PlayerAction; primary?: boolean; ask?: string; children: ReactNode };

export const PlayerButton = ({ act, action, primary, ...rest }: ButtonProps): ReactNode => (
  <ActionButton
    act={() => act(action)}
    className={primary ? 'primary' : undefined}
    ifUnreachable={useWords().notSent}
    {...rest}
  />
);

export function Guessing({ view, round, act }: { view: SeatView; round: number; act: Act }): ReactNode {
  const words = useWords();
  const [seats, setSeats] = useState<number[]>([]);
  return (
    <div className="answering">
      <h2>{words.whichModels}</h2>
      <p className="quiet">{words.chooseAll}</p>
      <fieldset className="choices" aria-label={words.whichModels}>
        {range(1, view.seats + 1)
          .filter((seat) => seat !== view.seat)
          .map((seat) => (
            <button
              key={seat}
              type="button"
              aria-pressed={seats.includes(seat)}
              onClick={() => setSeats(xor(seats, [seat]))}
            >
              {words.seat(seat)}
            </button>
          ))}
      </fieldset>
      <PlayerButton act={act} action={{ action: 'guess', round, seats }} primary>
        {words.confirm}
      </PlayerButton>
    </div>
  );
}

/** What a person in a study sees while they have no game before them. */
export function BetweenGames({
  study: { step, consent, round },
  status,
  act,
}: {
  study: Study;
  status: PlayerPage['status'];
  act: Act;
}): ReactNode {
  const words = useWords();
  const news = {
    abandoned: words.abandoned,
    gathering: words.gathering,
    sitting_out: words.sittingOut,
    away: words.away,
    done: words.thanks,
  };
  const isOver = status === 'closed';
  const message = isOver && step !== 'done' ? words.closed : news[step as keyof typeof news];
  return (
    <Card>
      <div className="notice">
        {consent && !isOver && <p className="consent">{consent}</p>}
        {message && <p role="status">{message}</p>}
        {step === 'playing' && !isOver && <p role="status">{words.dealing}</p>}
        {step === 'welcome' && !isOver && (
          <div className="inline">
            <PlayerButton act={act} action={{ action: 'consent' }} primary>
              {consent ? words.agree : words.start}
            </PlayerButton>
            <PlayerButton act={act} action={{ action: 'leave' }}>
              {words.decline}
            </PlayerButton>
          </div>
        )}
        {step === 'abandoned' && !isOver && (
          <PlayerButton act={act} action={{ action: 'next', round }} primary>
            {words.nextGame}
          </PlayerButton>
        )}
        {step === 'away' && !isOver && (
          <PlayerButton act={act} action={{ action: 'return' }} primary>
            {words.comeBack}
          </PlayerButton>
        )}
      </div>
    </Card>
  );
}
