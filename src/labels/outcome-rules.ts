import { type GameOutline, readLot } from '../store/games.js';
import type { RuleName, RuleSet } from './rule-set.js';

const WON: RuleName = { name: 'team_won', good: true, reason: "The player's team won the game." };
const LOST: RuleName = { name: 'team_lost', good: false, reason: "The player's team lost the game." };

/** Where nobody won, only the team with the least reward lost. */
function ruleFor({ game: { winner }, seats }: GameOutline, seat: number): RuleName | undefined {
  const { won, reward } = seats[seat - 1] as GameOutline['seats'][number];
  if (won) return WON;
  const spared = winner === 'draw' || (winner === 'nobody' && seats.some((other) => other.reward < reward));
  return spared ? undefined : LOST;
}

/** The paper's baseline for its own rules, and the set that suits any game. A draw gives no labels. */
export const outcomeRules: RuleSet = {
  version: 1,
  verified: false,
  untrained: [],
  rules: [WON, LOST],
  labeller: async () => async (lot) =>
    (await readLot(lot)).flatMap((game) =>
      game.turns.flatMap((turn) => {
        const rule = ruleFor(game, turn.seat);
        return rule && !turn.fallback ? [{ turn, rule }] : [];
      }),
    ),
};
