import type { Role, Winner } from './options.js';

export type Skill = 'wolf' | 'seer' | 'guard' | 'witch' | 'hunter';
export type Step = Skill | 'speech' | 'vote';

/** Play runs night 0, day 1, night 1, day 2, and so on. `pk` marks the second round after a tie. */
export interface Moment {
  step: Step;
  day: number;
  pk: boolean;
}

export function phaseOf({ step, day, pk }: Moment): string {
  if (step === 'speech' || step === 'vote') return `${day}_day_${step}${pk ? '_pk' : ''}`;
  return `${day}_${step === 'hunter' ? 'day' : 'night'}_skill_${step}`;
}

export interface Choice {
  target: number | null;
  potion?: 'heal' | 'poison';
}

export const sameChoice = (a: Choice, b: Choice): boolean => a.target === b.target && a.potion === b.potion;

/** The texts of an answer. Only `speech` reaches other seats, and only `notes` comes back to its author. */
export type TextField = 'notes' | 'reason' | 'shown_role' | 'reads' | 'vote_call' | 'speech';

export type Move = Choice &
  Partial<Record<TextField, string>> & {
    /** With a vote in a human game: the seats that the voter privately took for wolves, if they said. */
    suspects?: number[];
  };

/** The rules' question to one seat. */
export interface Ask extends Moment {
  seat: number;
  choices: Choice[];
}

export interface Vote {
  seat: number;
  target: number | null;
}

export type Happening = { day: number } & (
  | { type: 'role'; seat: number; role: Role }
  | { type: 'pack'; seats: number[] }
  | { type: 'pick'; seat: number; target: number | null }
  | { type: 'attack'; target: number | null }
  | { type: 'check'; seat: number; target: number | null; wolf: boolean }
  | { type: 'protect'; seat: number; target: number | null }
  | ({ type: 'potion'; seat: number } & Choice)
  | { type: 'dawn'; dead: number[] }
  | { type: 'shot'; seat: number; target: number | null }
  | { type: 'floor'; pk: boolean; order: number[] }
  | { type: 'speech'; pk: boolean; seat: number; text: string }
  | { type: 'note'; seat: number; text: string }
  | { type: 'ballot'; pk: boolean; votes: Vote[]; expelled: number | null; tied: number[] }
  | { type: 'end'; winner: Winner }
);

export type Event = Happening & { audience: 'all' | number[] };
export type EventOf<Type extends Event['type']> = Extract<Event, { type: Type }>;

export const eventsOf = <Type extends Event['type']>(events: readonly Event[], type: Type): EventOf<Type>[] =>
  events.filter((event): event is EventOf<Type> => event.type === type);

/** The seats that an event takes out of the game. */
export function deathsIn(event: Event): number[] {
  if (event.type === 'dawn') return event.dead;
  if (event.type === 'shot' && event.target !== null) return [event.target];
  if (event.type === 'ballot' && event.expelled !== null) return [event.expelled];
  return [];
}
