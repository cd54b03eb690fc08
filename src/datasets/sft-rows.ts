import { requireSameEvents } from '../arena/rewind.js';
import type { Game, Message } from '../games/game.js';
import { startMatch } from '../games/game.js';
import type { GameOutline, StoredTurn } from '../store/games.js';
import type { SftKind } from './dataset.js';

export interface Example {
  turn: StoredTurn;
  role: string;
  kind: SftKind;
  prompt: Message[];
  completion: string;
}

/**
 * Replays a stored game with the renderer that battles use, and makes an example of each turn. For a
 * game or a turn that yields no example, gives the reason instead.
 */
export async function examplesFrom(stored: GameOutline, game: Game): Promise<(Example | string)[]> {
  if (stored.game.game_version !== game.version) return ['games of another version'];
  const match = await startMatch(game, JSON.parse(stored.game.options), stored.game.seed ?? 0);
  const examples: (Example | string)[] = [];
  for (let checked = 0; !match.outcome; ) {
    const turns = stored.turns.slice(examples.length, examples.length + match.pending.length);
    const moves = turns.map(({ move }) => JSON.parse(move));
    for (const [index, decision] of match.pending.entries()) {
      const turn = turns[index] as StoredTurn;
      const example = { turn, role: stored.seats[turn.seat - 1]?.role as string, kind: decision.kind };
      examples.push(
        turn.fallback
          ? 'fallback moves'
          : { ...example, prompt: decision.messages(), completion: decision.write(moves[index]) },
      );
    }
    await match.apply(moves);
    requireSameEvents(match, stored, checked);
    checked = match.events.length;
  }
  return examples;
}
