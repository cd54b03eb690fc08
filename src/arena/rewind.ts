import { type BaseMove, type Game, type Match, startMatch } from '../games/game.js';
import { CodeFailed } from '../lib/errors.js';
import type { GameOutline } from '../store/games.js';

/** A stored game just before one of its turns, ready to be played on in any way. */
export async function rewind<Options, Played extends Match>(
  game: Game<unknown, Options, Played>,
  stored: GameOutline,
  turn: number,
  changes: Partial<Options> = {},
): Promise<{ match: Played; decision: Played['pending'][number]; simultaneousMoves: BaseMove[] }> {
  const match = await startMatch(game, { ...JSON.parse(stored.game.options), ...changes }, stored.game.seed ?? 0);
  let checked = 0;
  for (let played = 0; ; ) {
    requireSameEvents(match, stored, checked);
    checked = match.events.length;
    const moves = stored.turns.slice(played, played + match.pending.length).map(({ move }) => JSON.parse(move));
    const decision = match.pending[turn - 1 - played];
    if (decision) return { match, decision, simultaneousMoves: moves };
    await match.apply(moves);
    played += moves.length;
  }
}

/** Holds a replay in another process to the record, from one event on. Its code or data may have changed since. */
export function requireSameEvents({ begin, events }: Match, stored: GameOutline, from: number): void {
  if (begin && events.slice(from).some((event, at) => JSON.stringify(event) !== stored.events[from + at]?.data))
    throw new CodeFailed(`${stored.game.game} no longer replays the game ${stored.game.game_id} as it was stored`);
}
