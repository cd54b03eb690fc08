import { join } from 'node:path';
import { InputError } from '../lib/errors.js';
import { sqlString } from '../store/duckdb.js';
import { gamesWithPeople, IS_PERSON, type Pseudonyms } from '../store/people.js';
import { saveQuery } from '../store/read-only.js';
import type { Workspace } from '../store/workspace.js';

/** Writes the seats, turns and guesses of those games in which people sat, and returns how many rows each file has. */
export async function exportPeople(
  workspace: Workspace,
  among: string[],
  out: string,
  pseudonyms: Pseudonyms,
): Promise<Record<string, number>> {
  const games = await gamesWithPeople(workspace, among);
  if (games.length === 0) throw new InputError(`${workspace.root} has no such games with people in them`);
  const renamings = [...pseudonyms].map(([name, pseudonym]) => `WHEN ${sqlString(name)} THEN ${sqlString(pseudonym)}`);
  const players = `(SELECT game_id, seat, CASE agent ${renamings.join(' ')} WHEN NULL THEN NULL ELSE agent END AS player,
                           ${IS_PERSON} AS person, role, side, won FROM seats WHERE game_id IN (${games.map(sqlString).join()}))`;
  const queries = {
    'seats.csv': `SELECT p.*, board, language, winner FROM ${players} p JOIN games USING (game_id) ORDER BY stored_at, game_id, seat`,
    'turns.csv': `SELECT game_id, turn, seat, player, person, stand_in, day, phase, kind, target, move ->> 'speech' AS speech, move, fallback
                  FROM turns JOIN ${players} USING (game_id, seat) ORDER BY game_id, turn`,
    'guesses.csv': `SELECT g.game_id, g.seat, guesser.player, about, judged.player AS about_player, judged.person AS about_person, said_model
                    FROM guesses g JOIN ${players} guesser USING (game_id, seat)
                    JOIN ${players} judged ON judged.game_id = g.game_id AND judged.seat = about ORDER BY 1, 2, about`,
  };
  const files: Record<string, number> = {};
  for (const [file, sql] of Object.entries(queries))
    files[file] = await saveQuery(workspace.root, sql, join(out, file), 'csv');
  return files;
}
