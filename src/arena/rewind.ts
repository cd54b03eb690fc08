import type { Move } from '../games/werewolf/events.js';
import { type WerewolfDecision, type WerewolfMatch, werewolf } from '../games/werewolf/index.js';
import type { Options } from '../games/werewolf/options.js';
import type { GameOutline } from '../store/games.js';

interface Rewound {
  match: WerewolfMatch;
  decision: WerewolfDecision;
  /** What was played next: the move for `decision`, among those made at the same time. */
  moves: Move[];
}

/** A stored game just before one of its turns, ready to be played on in any way. */
export function rewind({ game, turns }: GameOutline, turn: number, changes: Partial<Options> = {}): Rewound {
  const match = werewolf.start({ ...JSON.parse(game.options), ...changes }, game.seed ?? 0);
  for (let played = 0; ; ) {
    const moves: Move[] = turns.slice(played, played + match.pending.length).map(({ move }) => JSON.parse(move));
    const decision = match.pending[turn - 1 - played];
    if (decision) return { match, decision, moves };
    match.apply(moves);
    played += moves.length;
  }
}
