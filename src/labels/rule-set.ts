import type { StageContext } from '../runs/context.js';
import type { StoredTurn } from '../store/games.js';
import type { Lot } from '../store/lots.js';

export interface RuleName {
  name: string;
  good: boolean;
  /** One line, for users. */
  reason: string;
}

/** Labels some of the games that it was prepared for. */
type Labeller = (
  lot: Lot,
) => Promise<{ turn: Pick<StoredTurn, 'game_id' | 'turn' | 'seat' | 'phase'>; rule: RuleName }[]>;

export interface RuleSet {
  /** Raised whenever the set would label a game differently. */
  version: number;
  rules: RuleName[];
  /** Rules whose labels are kept for analysis, but do not become rows. */
  untrained: string[];
  /** Whether its good speeches must pass verification. */
  verified: boolean;
  /** For a set whose labels depend on settings and on whose turns are wanted: a name for those. */
  variant?(context: StageContext, agents: string[]): Promise<string>;
  /** Does whatever costly work the games need first. No `agents` means every agent. */
  labeller(context: StageContext, games: string[], agents: string[]): Promise<Labeller>;
}
