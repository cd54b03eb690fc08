// What follows from the events that a viewer has seen, and from nothing else.
import { isEqual } from 'es-toolkit';
import type { Happening, Vote } from '../game/events.js';

export type SeenEvent = Happening;

const BY_NIGHT = ['role', 'pack', 'pick', 'attack', 'check', 'protect', 'potion'];

export interface Hour {
  night: boolean;
  number: number;
}

/** People count nights from 1, and phases from 0. */
export function hourOf(at: string | SeenEvent): Hour {
  const [day, night] =
    typeof at === 'string' ? [Number.parseInt(at, 10), at.includes('night')] : [at.day, BY_NIGHT.includes(at.type)];
  return { night, number: day + Number(night) };
}

/** By seat: a role or, for one whom the Seer cleared, `cleared`. */
export function rolesKnown(events: SeenEvent[]): Map<number, string> {
  const roles = new Map<number, string>();
  for (const event of events) {
    if (event.type === 'role') roles.set(event.seat, event.role);
    if (event.type === 'pack') for (const seat of event.seats) roles.set(seat, 'werewolf');
    if (event.type === 'shot') roles.set(event.seat, 'hunter');
    if (event.type === 'check' && event.target !== null && !roles.has(event.target))
      roles.set(event.target, event.wolf ? 'werewolf' : 'cleared');
  }
  return roles;
}

export interface Fate {
  cause: 'died' | 'shot' | 'expelled';
  day: number;
}

/** By seat, how it left the game. */
export function fatesKnown(events: SeenEvent[]): Map<number, Fate> {
  const fates = new Map<number, Fate>();
  for (const event of events) {
    if (event.type === 'dawn') for (const seat of event.dead) fates.set(seat, { cause: 'died', day: event.day });
    if (event.type === 'shot' && event.target !== null) fates.set(event.target, { cause: 'shot', day: event.day });
    if (event.type === 'ballot' && event.expelled !== null)
      fates.set(event.expelled, { cause: 'expelled', day: event.day });
  }
  return fates;
}

export interface Arrow extends Vote {
  /** A vote, or the role that acted. */
  by: string;
}

const ACTORS: Partial<Record<SeenEvent['type'], string>> = {
  pick: 'werewolf',
  check: 'seer',
  protect: 'guard',
  potion: 'witch',
  shot: 'hunter',
};

/** Who is pointing at whom: in the ballot under way or just closed, or in the night so far. */
export function arrowsAt(events: SeenEvent[], votes: Vote[], hour: Hour): Arrow[] {
  const last = events.at(-1);
  const ballot =
    votes.length > 0 ? votes : last?.type === 'ballot' && isEqual(hourOf(last), hour) ? last.votes : undefined;
  if (ballot) return ballot.map(({ seat, target }) => ({ seat, target, by: 'vote' }));
  return events
    .filter((event) => isEqual(hourOf(event), hour) && (event.type !== 'shot' || event === last))
    .flatMap((event) => {
      const by = ACTORS[event.type];
      return by && 'seat' in event && 'target' in event ? [{ seat: event.seat, target: event.target, by }] : [];
    });
}
