import { z } from 'zod';
import { InputError, messageOf } from '../errors.js';
import type { Workspace } from './workspace.js';

const names = z.array(z.string().min(1)).min(1).optional();
const moment = z
  .union(
    [z.iso.date(), z.iso.datetime({ offset: true })],
    'expected a date such as 2026-03-31, or 2026-03-31T18:00:00Z',
  )
  .optional();

/** Which stored games to work on. A game must meet every condition that is given. */
export const gameFilter = z.strictObject({
  batches: names,
  /** Games in which any of these had a seat. */
  agents: names,
  since: moment,
  until: moment,
  /** An SQL condition on the `games` view. */
  where: z.string().min(1).optional(),
});
export type GameFilter = z.infer<typeof gameFilter> & { game?: string };

/** The games that a filter matches, whatever they were played for. */
export const matchingGames = (workspace: Workspace, filter: GameFilter = {}): Promise<string[]> =>
  find(workspace, filter, 'true');

/** The games to learn from. Games that tested a model are among them only when their batch is named. */
export const selectGames = (workspace: Workspace, filter: GameFilter = {}): Promise<string[]> =>
  find(workspace, filter, filter.batches ? 'true' : "source NOT IN ('validation', 'evaluation', 'promotion')");

/** Those of them that are of the config's game. */
export const ownGames = (
  { workspace, config }: { workspace: Workspace; config: { game: { name: string } } },
  filter: GameFilter = {},
): Promise<string[]> => selectGames(workspace, { ...filter, game: config.game.name });

async function find(workspace: Workspace, filter: GameFilter, scope: string): Promise<string[]> {
  await refuseUnknownNames(workspace, filter);
  const { game, batches, agents, since, until, where } = filter;
  const conditions = [
    scope,
    game && 'game = $game',
    batches && 'game_id IN (SELECT game_id FROM batch_games WHERE list_contains($batches, batch_id))',
    agents && 'game_id IN (SELECT game_id FROM seats WHERE list_contains($agents, agent))',
    since && 'stored_at >= $since::TIMESTAMP',
    until && 'stored_at <= $until::TIMESTAMP',
    // On a line of its own, so that a comment at its end swallows nothing.
    where && `(${where}\n)`,
  ].filter(Boolean);
  const parameters = {
    ...(game && { game }),
    ...(batches && { batches }),
    ...(agents && { agents }),
    ...(since && { since: new Date(since).toISOString() }),
    ...(until && { until: new Date(until.includes('T') ? until : `${until}T23:59:59.999Z`).toISOString() }),
  };
  const rows = await workspace
    .query<{ game_id: string }>(
      `SELECT game_id FROM games WHERE ${conditions.join(' AND ')} ORDER BY game_id`,
      parameters,
    )
    .catch((error) => {
      throw where ? new InputError(`--where takes an SQL condition on the games view: ${messageOf(error)}`) : error;
    });
  return rows.map(({ game_id }) => game_id);
}

async function refuseUnknownNames(workspace: Workspace, { batches, agents }: GameFilter): Promise<void> {
  const batch = batches?.find((id) => !workspace.manifest('batches', id));
  if (batch) throw new InputError(`${workspace.root} has no batch "${batch}": the view batch_games lists them`);
  if (!agents) return;
  const rows = await workspace.query<{ agent: string }>('SELECT DISTINCT agent FROM seats ORDER BY agent');
  const seated = rows.map(({ agent }) => agent);
  const stranger = agents.find((agent) => !seated.includes(agent));
  if (stranger)
    throw new InputError(`"${stranger}" played in no stored game. The agents who did: ${seated.join(', ')}`);
}
