import { intersection } from 'es-toolkit';
import { z } from 'zod';
import { digest } from '../lib/digest.js';
import { InputError } from '../lib/errors.js';
import { AMONG_GAMES } from '../store/games.js';
import type { Row } from '../store/tables.js';
import type { Workspace } from '../store/workspace.js';

export type Overrule = Row<'overrules'>;

export const overruleRequest = z.strictObject({
  game_id: z.string(),
  turn: z.int32(),
  /** Null gives the turn back to the rules. */
  label: z.enum(['good', 'bad', 'omit']).nullable(),
  /** Without one, the turn keeps the note that it has. */
  note: z.string().max(2000).optional(),
});

/** Records a user's own label for a turn. The latest takes precedence over every rule set and verdict. */
export async function overrule(workspace: Workspace, request: z.infer<typeof overruleRequest>): Promise<void> {
  const { game_id, turn, label } = request;
  const [stored] = await workspace.query<{ trainable: boolean }>(
    'SELECT response IS NOT NULL AND NOT fallback AS trainable FROM turns WHERE game_id = $game_id AND turn = $turn',
    { game_id, turn },
  );
  if (!stored) throw new InputError(`There is no turn ${turn} in a game "${game_id}"`);
  if (!stored.trainable && label !== null)
    throw new InputError('This turn has no answer of the agent’s own, so it never becomes a row');
  const [kept = ''] = await workspace.values('SELECT note FROM overrules WHERE game_id = $game_id AND turn = $turn', {
    game_id,
    turn,
  });
  const row = { ...request, note: request.note ?? kept, overruled_at: new Date().toISOString() };
  await workspace.publish('overrules', digest(row), { rows: { overrules: [row] }, manifest: { game_id, turn } });
}

/** The overrules in force in some games, each with the agent that played the turn. */
export async function overrulesIn(workspace: Workspace, games: string[]): Promise<(Overrule & { agent: string })[]> {
  const among = intersection(await workspace.values('SELECT DISTINCT game_id FROM overrules'), games);
  if (among.length === 0) return [];
  return workspace.query(
    `SELECT overrules.*, agent FROM overrules JOIN turns USING (game_id, turn) JOIN seats USING (game_id, seat)
     WHERE ${AMONG_GAMES} ORDER BY game_id, turn`,
    { games: among },
  );
}
