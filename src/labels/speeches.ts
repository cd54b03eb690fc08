import type { Event } from '../games/werewolf/events.js';
import { AMONG_GAMES } from '../store/games.js';
import { type Lot, rowsByGame } from '../store/lots.js';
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
  const [records, speeches] = await Promise.all([
    rowsByGame<{ event: number; data: Event }>(
      store,
      `SELECT game_id, event, data::JSON AS data FROM events WHERE type IN ('role', 'dawn', 'shot', 'ballot') AND ${AMONG_GAMES}`,
      { games },
      ({ event }) => event,
    ),
    rowsByGame<Omit<PlacedSpeech, 'before'> & { events_before: number }>(
      store,
      `SELECT game_id, turn, events_before, coalesce(move ->> 'speech', '') AS text, ${COLUMNS[method]} FROM ${GOOD_SPEECHES}`,
      { ...choice, games },
      ({ turn }) => turn,
    ),
  ]);
  return games.flatMap((id) =>
    (speeches.get(id) ?? []).map((speech) => {
      const before = (records.get(id) ?? []).filter(({ event }) => event <= speech.events_before);
      return Object.assign(speech, { before: before.map(({ data }) => data) });
    }),
  );
}
