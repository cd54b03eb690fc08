import type { StageContext } from '../stage/context.js';
import { type GameOutline, readShard, type StoredTurn } from '../store/games.js';
import type { Shard } from '../store/shards.js';
import type { Source } from '../store/sources.js';
import type { LabelConfig } from './settings.js';

export interface RuleName {
  name: string;
  good: boolean;
  /** One line, for users. */
  reason: string;
}

/** Labels some of the games that it was prepared for. */
type Labeller = (
  shard: Shard,
) => Promise<{ turn: Pick<StoredTurn, 'game_id' | 'turn' | 'seat' | 'phase'>; rule: RuleName }[]>;

export interface RuleSet {
  /** Raised whenever the set would label a game differently. */
  version: number;
  rules: RuleName[];
  /** Rules whose labels are kept for analysis, but do not become rows. */
  untrained: string[];
  /** Whether its good speeches must pass verification. */
  verified: boolean;
  /** Whether it plays forks, and so calls models. */
  forks?: boolean;
  /** For rules that extend a set: the user's own part of them. */
  ownPart?: RuleSet;
  /** A user's files that it comes from. */
  sources?: Source[];
  /** For a set whose labels depend on settings and on whose turns are wanted: a name for those. */
  variant?(context: StageContext<LabelConfig>, agents: string[]): Promise<string>;
  /** Does whatever costly work the games need first. No `agents` means every agent. */
  labeller(context: StageContext<LabelConfig>, games: string[], agents: string[]): Promise<Labeller>;
}

/** A rule that judges a turn by the record of its finished game. */
export interface TurnRule extends RuleName {
  applies(turn: StoredTurn, game: GameOutline): boolean;
}

/** Labels each turn by every rule that applies to it. A fallback move is not the agent's own, and gets no label. */
export const turnRules = (rules: TurnRule[], { version = 1, verified = false } = {}): RuleSet => ({
  version,
  verified,
  untrained: [],
  rules,
  labeller: async () => async (shard) =>
    (await readShard(shard)).flatMap((game) =>
      game.turns.flatMap((turn) =>
        rules.filter((rule) => !turn.fallback && rule.applies(turn, game)).map((rule) => ({ turn, rule })),
      ),
    ),
});
