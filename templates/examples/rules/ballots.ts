// Judges the wolves' votes, which the default rules leave alone.
import type { GameOutline, OwnRules } from 'makto';

const roleOf = (game: GameOutline, seat: number | null) => game.seats.find((each) => each.seat === seat)?.role;

export default {
  // These label the turns that none of the rules below applies to. Leave it out to use your rules alone.
  extends: 'default',
  rules: [
    {
      name: 'wolf_votes_for_seer',
      good: true,
      reason: 'A wolf voted to expel the Seer.',
      applies: ({ kind, seat, target }, game) =>
        kind === 'vote' && roleOf(game, seat) === 'werewolf' && roleOf(game, target) === 'seer',
    },
    {
      name: 'wolf_spares_village',
      good: false,
      reason: 'A wolf abstained, or voted to expel a wolf.',
      applies: ({ kind, seat, target }, game) =>
        kind === 'vote' &&
        roleOf(game, seat) === 'werewolf' &&
        (target === null || roleOf(game, target) === 'werewolf'),
    },
  ],
} satisfies OwnRules;
