import { z } from 'zod';
import type { Role } from '../game/options.js';
import { seatNumber } from './event-file.js';

export const EXPERT_ROLES: Record<string, Role> = {
  werewolf: 'werewolf',
  simple_villager: 'villager',
  seer: 'seer',
  witch: 'witch',
  guard: 'guard',
  hunter: 'hunter',
};

const content = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.object({ content: z.object(shape) }).transform((event) => event.content);
const target = seatNumber.nullable();
const text = z
  .string()
  .nullish()
  .transform((value) => value ?? '');
const guess = z
  .array(z.string())
  .nullish()
  .transform((roles) => (roles ?? []).flatMap((role) => EXPERT_ROLES[role] ?? []));
// The records count nights from 1, and phases from 0.
const night = z
  .int()
  .min(1)
  .transform((round) => round - 1);
const day = z
  .string()
  .regex(/^\d+-[012]$/, 'expected a day tag such as "1-1"')
  .transform((tag) => ({ day: Number.parseInt(tag, 10), pk: tag.endsWith('-2') }));
const bySeat = <Value extends z.ZodType>(value: Value) => z.record(z.string().regex(/^\d+$/), value);

/** The events of an expert record that matter here. Others, and other fields, are ignored. */
export const expertEvents = {
  roles: content({ player: seatNumber, role: z.enum(Object.keys(EXPERT_ROLES)) }),
  end_rule: z.object({ content: z.literal('side-kill') }),
  werewolf_night_discuss: content({ night, decision_kill: bySeat(target) }),
  werewolf_kill: content({ night, target_player: target }),
  inquired: content({ night, player: target, is_werewolf: z.boolean().nullish() }),
  nightMove: content({ night, player: target }),
  shoot: content({ player: seatNumber, shoot_player: target, day, reason: text }),
  speech: content({ player: seatNumber, day, context: text }),
  speech_summary: content({
    player: seatNumber,
    self_present: guess,
    identity_label: bySeat(guess).nullish(),
    call_for_vote: z.array(target).nullish(),
  }),
  voted: content({
    player: seatNumber,
    day,
    voted_to_player: target,
    reason: text,
    role_prediction: bySeat(guess).nullish().catch(null),
  }),
  vote_results: z.object({ content: bySeat(target).nullable() }),
  end: z.object({
    winner: z
      .string()
      .toLowerCase()
      .pipe(z.enum(['villagers', 'werewolves'])),
  }),
};
