import type { Shard } from '../store/shards.js';
import { CHOSEN_TURNS, type TurnChoice } from './chosen-turns.js';
import type { Speech } from './verdict.js';

export const GOOD_SPEECHES = `${CHOSEN_TURNS} AND good AND kind = 'speech' AND NOT fallback AND response IS NOT NULL`;

export type PlacedSpeech = Speech & { game_id: string; turn: number };

/** The good speeches of a shard, in order, with their prompts for a judge. */
export function readGoodSpeeches({ games, store }: Shard, choice: TurnChoice): Promise<PlacedSpeech[]> {
  return store.query<PlacedSpeech>(
    `SELECT game_id, turn, coalesce(move ->> 'speech', response) AS text, prompt, md5(prompt || response) AS key
     FROM ${GOOD_SPEECHES} ORDER BY game_id, turn`,
    { ...choice, games },
  );
}
