import { mapValues, omit } from 'es-toolkit';
import { z } from 'zod';
import type { Seat } from '../games/game.js';
import type { Random } from '../games/random.js';
import { chosenBy } from '../lib/validate.js';
import { name } from '../settings/fields.js';
import { EARLIER_CHAMPIONS } from '../settings/own-models.js';

export interface SeatingHooks {
  /** The seats that a seating's `replace.seats` names. */
  namedSeats?(name: string, seats: readonly Seat[], random: Random): Seat[];
}
const FORMS = {
  self_play: z.strictObject({ self_play: name }),
  seats: z.strictObject({ seats: z.array(name).min(1) }),
  pool: z
    .strictObject({ pool: z.record(name, z.number().gt(0)), required: z.array(name).default([]) })
    .refine(({ pool }) => Object.keys(pool).length > 1, {
      path: ['pool'],
      message: 'a pool needs two agents or more; for one, use self_play',
    })
    .refine(({ pool, required }) => required.every((agent) => agent in pool), {
      path: ['required'],
      message: 'every required agent must be in the pool',
    }),
};
const replacement = z.object({ replace: z.strictObject({ seats: name, agent: name }).optional() });

/** Its other keys are the game's sides, each with its agent. */
type BySide = z.infer<typeof replacement>;
export type Seating = z.infer<(typeof FORMS)[keyof typeof FORMS]> | BySide;

export const seatingSettings = chosenBy<Seating>(
  (seating) => Object.entries(FORMS).find(([key]) => key in seating)?.[1] ?? replacement.catchall(name),
);

export const bySide = (agents: Record<string, string>): BySide => agents;
export const isBySide = (seating: Seating): seating is BySide => !Object.keys(FORMS).some((key) => key in seating);
export const teamsOf = (seating: BySide): Record<string, string> => omit(seating, ['replace']);

export function agentsIn(seating: Seating): string[] {
  if ('self_play' in seating) return [seating.self_play];
  if ('seats' in seating) return [...new Set(seating.seats)];
  if ('pool' in seating) return Object.keys(seating.pool);
  return [...new Set([...Object.values(teamsOf(seating)), ...(seating.replace ? [seating.replace.agent] : [])])];
}

/** A pool in which weights are added up by name. With one agent left, it is self-play. */
function poolOf(entries: [string, number][], required: string[]): Seating {
  const weights = new Map<string, number>();
  for (const [agent, weight] of entries) weights.set(agent, (weights.get(agent) ?? 0) + weight);
  const [first, second] = weights.keys();
  return second === undefined ? { self_play: first as string } : { pool: Object.fromEntries(weights), required };
}

export function withEarlierChampions(seating: Seating, earlier: string[]): Seating {
  if (!('pool' in seating)) return seating;
  const entries = Object.entries(seating.pool).flatMap(([agent, weight]): [string, number][] =>
    agent === EARLIER_CHAMPIONS ? earlier.map((model) => [model, weight / earlier.length]) : [[agent, weight]],
  );
  const required = seating.required.flatMap((agent) => (agent === EARLIER_CHAMPIONS ? earlier : [agent]));
  return poolOf(entries, required);
}

export function renamed(seating: Seating, nameOf: (agent: string) => string): Seating {
  if ('self_play' in seating) return { self_play: nameOf(seating.self_play) };
  if ('seats' in seating) return { seats: seating.seats.map(nameOf) };
  if ('pool' in seating) {
    const entries = Object.entries(seating.pool).map(([agent, weight]): [string, number] => [nameOf(agent), weight]);
    return poolOf(entries, [...new Set(seating.required.map(nameOf))]);
  }
  const { replace } = seating;
  return {
    ...mapValues(teamsOf(seating), nameOf),
    replace: replace && { ...replace, agent: nameOf(replace.agent) },
  };
}

/** The agent in each seat. */
export function seatAgents(
  seating: Seating,
  seats: readonly Seat[],
  random: Random,
  { namedSeats }: SeatingHooks = {},
): string[] {
  if ('self_play' in seating) return seats.map(() => seating.self_play);
  if ('seats' in seating) return seating.seats;
  if ('pool' in seating) return drawFromPool(seating, seats, random);
  const { replace } = seating;
  const replaced = replace && namedSeats ? namedSeats(replace.seats, seats, random) : [];
  return seats.map((seat) => {
    if (replace && replaced.includes(seat)) return replace.agent;
    return teamsOf(seating)[seat.side] as string;
  });
}

/** Seats draw in order, and no agent plays on both sides. One of `required`, if any, is always at the table. */
function drawFromPool({ pool, required }: z.infer<typeof FORMS.pool>, seats: readonly Seat[], random: Random) {
  const names = Object.keys(pool).sort();
  const draw = (among: string[]): string => random.pickWeighted(among, (agent) => pool[agent] as number);
  const sides = new Map<string, string>();
  const reserved = required.length > 0 ? { seat: random.pick(seats), agent: draw(required) } : undefined;
  if (reserved) sides.set(reserved.agent, reserved.seat.side);
  return seats.map((seat) => {
    if (seat === reserved?.seat) return reserved.agent;
    const own = names.filter((agent) => sides.get(agent) === seat.side);
    const free = names.filter((agent) => !sides.has(agent));
    // The last free agent is kept for a side that has nobody yet.
    const needed = free.length === 1 && own.length > 0 && own.length === sides.size;
    const allowed = needed ? own : [...own, ...free];
    // With more sides than agents, some must hold several.
    const agent = draw(allowed.length > 0 ? allowed : names);
    sides.set(agent, seat.side);
    return agent;
  });
}
