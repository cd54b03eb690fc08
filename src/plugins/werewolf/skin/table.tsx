import { Check, Crosshair, Eye, FlaskConical, type LucideIcon, Moon, PawPrint, Shield, Sun, User } from 'lucide-react';
import type { CSSProperties, ReactNode } from 'react';
import { SeatChip } from '../../../skins/seat-chip.js';
import type { TableProps } from '../../../skins/skin.js';
import { type Arrow, arrowsAt, fatesKnown, hourOf, rolesKnown, type SeenEvent } from './knowledge.js';
import type { Words } from './words.js';

const ICONS = new Map<string, LucideIcon>(
  Object.entries({
    werewolf: PawPrint,
    villager: User,
    seer: Eye,
    witch: FlaskConical,
    guard: Shield,
    hunter: Crosshair,
    cleared: Check,
  }),
);

/** In hundredths of the table's width. */
const RING = 33;
const tokenSize = (seats: number): number => Math.min(13, 150 / seats);

function placeOf(seat: number, seats: number, radius = RING): [x: number, y: number] {
  const angle = (2 * Math.PI * (seat - 1)) / seats;
  return [50 + radius * Math.sin(angle), 50 - radius * Math.cos(angle)];
}

function ArrowLine({ seat, target, by, seats }: Arrow & { seats: number }): ReactNode {
  if (target === null || target === seat) return null;
  const rim = RING - tokenSize(seats) / 2 - 1.5;
  const [from, to] = [placeOf(seat, seats, rim), placeOf(target, seats, rim)];
  // Bent towards the middle, so that an arrow to a neighbour clears both tokens.
  const bend = [0, 1].map((axis) => 50 + 0.3 * ((from[axis] as number) + (to[axis] as number) - 100));
  return (
    <g data-role={by}>
      <marker id={`head-${seat}`} viewBox="0 0 6 6" refX="4" refY="3" markerWidth="5" markerHeight="5" orient="auto">
        <path d="M0 0L6 3L0 6z" />
      </marker>
      <path className="arrow" d={`M${from} Q${bend} ${to}`} markerEnd={`url(#head-${seat})`} />
    </g>
  );
}

type BallotsProps = { events: SeenEvent[]; seats: number[]; roleOf(seat: number): string | undefined; words: Words };

function Ballots({ events, seats, roleOf, words }: BallotsProps): ReactNode {
  const ballots = events.filter((event) => event.type === 'ballot');
  if (ballots.length === 0) return null;
  return (
    <div className="scroller">
      <table className="ballots" aria-label={words.ballots.label}>
        <thead>
          <tr>
            <th>{words.ballots.corner}</th>
            {seats.map((seat) => (
              <th key={seat}>
                <SeatChip seat={seat} role={roleOf(seat)} />
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {ballots.map(({ day, pk, votes, expelled }) => (
            <tr key={`${day} ${pk}`}>
              <th>
                {words.hour({ night: false, number: day })}
                {pk && ' PK'}
              </th>
              {seats.map((seat) => {
                const { target } = votes.find((vote) => vote.seat === seat) ?? {};
                return (
                  <td
                    key={seat}
                    className={target && target === expelled ? 'decisive' : ''}
                    data-role={target ? roleOf(target) : undefined}
                  >
                    {target === null ? '–' : target}
                  </td>
                );
              })}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function Table({
  seats,
  events,
  moves,
  viewer,
  active,
  phase,
  onPick,
  words,
}: TableProps<SeenEvent> & { words: Words }): ReactNode {
  const [known, fates] = [rolesKnown(events), fatesKnown(events)];
  const roleOf = (seat: number): string | undefined => seats[seat - 1]?.role ?? known.get(seat);
  const hour = hourOf(phase ?? events.at(-1) ?? '0_night');
  const { night } = hour;
  const at = (seat: number): CSSProperties => {
    const [x, y] = placeOf(seat, seats.length);
    return { left: `${x}%`, top: `${y}%`, width: `${tokenSize(seats.length)}%` };
  };
  return (
    <>
      <div className={`round-table ${night ? 'night' : 'day'}`}>
        <p className="hour">
          {night ? <Moon /> : <Sun />} {words.hour(hour)}
        </p>
        <svg viewBox="0 0 100 100" aria-hidden="true">
          <circle cx="50" cy="50" r={RING} />
          {arrowsAt(events, moves, hour).map((arrow) => (
            <ArrowLine key={arrow.seat} {...arrow} seats={seats.length} />
          ))}
        </svg>
        {seats.map(({ seat, agent }) => {
          const [role, fate] = [roleOf(seat), fates.get(seat)];
          const Icon = ICONS.get(role ?? '');
          return (
            <button
              key={seat}
              type="button"
              className={`token ${fate ? 'dead' : ''} ${placeOf(seat, seats.length)[1] < 40 ? 'upper' : ''}`}
              style={at(seat)}
              data-role={role}
              title={[agent, fate && words.fate(fate)].filter(Boolean).join(', ')}
              aria-label={[words.seat(seat), role && words.role(role), fate && words.fate(fate)]
                .filter(Boolean)
                .join(', ')}
              aria-current={seat === active}
              aria-pressed={seat === viewer}
              disabled={!onPick}
              onClick={() => onPick?.(seat)}
            >
              <strong>{seat}</strong>
              {Icon && <Icon />}
              <span className="caption">
                {role && words.role(role)}
                {fate && <small>{words.fates[fate.cause]}</small>}
              </span>
            </button>
          );
        })}
      </div>
      <Ballots events={events} seats={seats.map(({ seat }) => seat)} roleOf={roleOf} words={words} />
    </>
  );
}
