import { type Event, eventsOf, type Move } from '../games/werewolf/events.js';
import { AMONG_GAMES } from '../store/games.js';
import type { Lot } from '../store/lots.js';
import { CHOSEN_TURNS, type TurnChoice } from './chosen-turns.js';
import type { Speech } from './verdict.js';

export const GOOD_SPEECHES = `${CHOSEN_TURNS} AND good AND kind = 'speech' AND NOT fallback AND response IS NOT NULL`;

export type PlacedSpeech = Speech & { game_id: string; turn: number };

/** A fact check reads no prompt, and is too quick to be worth sharing between equal speeches. */
const COLUMNS = {
  judge: 'prompt, md5(prompt || response) AS key',
  fact_check: "'' AS prompt, md5(game_id || turn) AS key",
};

export async function readGoodSpeeches(
  { games, store }: Lot,
  choice: TurnChoice,
  method: keyof typeof COLUMNS,
): Promise<PlacedSpeech[]> {
  const [logs, rows] = await Promise.all([
    store.query<{ game_id: string; log: string }>(
      `SELECT game_id, '[' || string_agg(data, ',' ORDER BY event) || ']' AS log FROM events WHERE ${AMONG_GAMES} GROUP BY game_id`,
      { games },
    ),
    store.query<
      Record<'game_id' | 'key' | 'prompt' | 'move' | 'phase', string> & Record<'turn' | 'seat' | 'day', number>
    >(`SELECT game_id, turn, seat, day, phase, move, ${COLUMNS[method]} FROM ${GOOD_SPEECHES} ORDER BY game_id, turn`, {
      ...choice,
      games,
    }),
  ]);
  const events = new Map(logs.map(({ game_id, log }) => [game_id, JSON.parse(log) as Event[]]));
  return rows.map(({ game_id, turn, key, prompt, move, seat, day, phase }) => {
    const all = events.get(game_id) ?? [];
    const spoken = eventsOf(all, 'speech').find(
      (event) => event.seat === seat && event.day === day && event.pk === phase.endsWith('_pk'),
    );
    const before = all.slice(0, spoken && all.indexOf(spoken));
    return { game_id, turn, key, prompt, text: (JSON.parse(move) as Move).speech ?? '', before };
  });
}
