import type { ReactNode } from 'react';
import { SeatChip } from '../../../skins/seat-chip.js';
import type { Skin } from '../../../skins/skin.js';
import { capitalised } from '../../../skins/words.js';
import type { Replay } from '../../data/replay.js';
import { useWords } from '../parts/language.js';
import { Rewards } from './rewards.js';

const KEYS = [
  ['← →', 'step through the game'],
  ['Home End', 'its start and end'],
  ['1 – 9', 'what that seat knew'],
  ['0', 'everything'],
];

type Props = { replay: Replay; skin: Skin; viewer: number | undefined; guest?: boolean };

/** Stands in for the inspector between turns, and on turns that the viewer cannot see into. */
export function Overview({ replay, skin, viewer, guest }: Props): ReactNode {
  const [words, roleName] = [useWords(), skin.roleName ?? capitalised];
  return (
    <div className="inspector">
      <header>
        <h2>{viewer ? words.knownBy(viewer) : words.players}</h2>
        {!guest && (
          <p className="about">
            Choose {viewer ? 'one of its turns' : 'a turn'} to see its prompt, response and reasoning.
          </p>
        )}
      </header>
      <section>
        {replay.seats
          .filter(({ seat }) => !viewer || seat === viewer)
          .map(({ seat, role, agent }) => (
            <p key={seat} className="player">
              <SeatChip seat={seat} role={role} /> {roleName(role)} <code className="clipped quiet">{agent}</code>
            </p>
          ))}
      </section>
      {!guest && !viewer && <Rewards replay={replay} ending={skin.explainEnd?.(replay.events)} />}
      {!guest && (
        <section className="keys">
          {KEYS.map(([keys, meaning]) => (
            <p key={keys}>
              <kbd>{keys}</kbd> {meaning}
            </p>
          ))}
        </section>
      )}
    </div>
  );
}
