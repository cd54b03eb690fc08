import { AMONG_GAMES, type StoredTurn } from '../store/games.js';
import { type Lot, rowsByGame } from '../store/lots.js';

export type SketchedTurn = Pick<
  StoredTurn,
  'game_id' | 'turn' | 'seat' | 'phase' | 'day' | 'kind' | 'target' | 'move' | 'fallback'
>;

/** As much of a Werewolf game as hindsight needs. It has none of the players' words, which are most of a game. */
export interface Sketch<Turn = SketchedTurn> {
  game: { winner: string };
  seats: { role: string }[];
  turns: Turn[];
  events: { data: string }[];
}

export async function readSketches({ games, store }: Lot): Promise<Sketch[]> {
  const [seats, turns, events] = await Promise.all([
    rowsByGame<{ seat: number; role: string; winner: string }>(
      store,
      `SELECT game_id, seat, role, winner FROM seats JOIN games USING (game_id) WHERE ${AMONG_GAMES}`,
      { games },
      ({ seat }) => seat,
    ),
    rowsByGame<SketchedTurn>(
      store,
      `SELECT game_id, turn, seat, phase, day, kind, target, if(kind = 'action', move, '{}') AS move, fallback FROM turns WHERE ${AMONG_GAMES}`,
      { games },
      ({ turn }) => turn,
    ),
    rowsByGame<{ event: number; data: string }>(
      store,
      `SELECT game_id, event, data FROM events WHERE type IN ('attack', 'ballot') AND ${AMONG_GAMES}`,
      { games },
      ({ event }) => event,
    ),
  ]);
  return games.flatMap((id) => {
    const table = seats.get(id) ?? [];
    return table[0] ? [{ game: table[0], seats: table, turns: turns.get(id) ?? [], events: events.get(id) ?? [] }] : [];
  });
}
