import { intersection } from 'es-toolkit';
import { z } from 'zod';
import { InputError, messageOf } from '../lib/errors.js';
import { agentAmong, namedApart } from './agent-names.js';
import { storedAmong } from './games.js';
import { idOf, playerOf } from './names.js';
import { queryReadOnly } from './read-only.js';
import { withoutTranslations } from './records.js';
import type { GameSource } from './tables.js';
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
export type GameFilter = z.infer<typeof gameFilter> & { game?: string; board?: string };

/** The games that test a model, and so must not be trained on. */
export const TEST_SOURCES: GameSource[] = ['validation', 'evaluation', 'promotion'];

/** Some finished games, and the ids of those that failed beside them. */
export interface GameChoice {
  games: string[];
  failed: string[];
}

/** The games that a filter matches, whatever they were played for. */
export const matchingGames = (workspace: Workspace, filter: GameFilter = {}): Promise<string[]> =>
  find(workspace, filter, STORED, []);

/** The games to learn from. Games that tested a model are among them only when their batch is named. */
export const selectGames = (workspace: Workspace, filter: GameFilter = {}): Promise<string[]> =>
  find(workspace, filter, STORED, filter.batches ? [] : TEST_SOURCES);

/** Like `selectGames`, but only of the config's game. */
export const ownGames = (
  { workspace, config }: { workspace: Workspace; config: { game: { name: string } } },
  filter: GameFilter = {},
): Promise<string[]> => selectGames(workspace, { ...filter, game: config.game.name });

/** The games to compute figures from: each human game once, and with those that failed. */
export async function gamesToCount(workspace: Workspace, filter: GameFilter = {}): Promise<GameChoice> {
  const games = await withoutTranslations(workspace, await matchingGames(workspace, filter));
  const failed = await find(workspace, filter, FAILED, []);
  // A failed game that was finished later still counts as failed in a batch that lacks it.
  const finished = filter.batches ? new Set(games) : await storedAmong(workspace, failed);
  return { games, failed: failed.filter((id) => !finished.has(id)) };
}

/** SQL for some games with the columns of the `games` view, and for their batches and seats. */
const STORED = { games: 'games', batches: 'batch_games', seats: 'seats' };
const FAILED = {
  games: '(SELECT *, NULL::VARCHAR AS winner, NULL::VARCHAR AS origin FROM failed_games) games',
  batches: 'failed_games',
  seats: '(SELECT game_id, unnest(lineup, recursive := true) FROM failed_games)',
};

async function find(
  workspace: Workspace,
  filter: GameFilter,
  views: typeof STORED,
  without: GameSource[],
): Promise<string[]> {
  const { game, board, since, until, where } = filter;
  const batches = filter.batches?.map((batch) => idOf(workspace, batch, 'batch'));
  const agents = filter.agents && (await Promise.all(filter.agents.map((agent) => playerOf(workspace, agent))));
  await refuseUnknownNames(workspace, { batches, agents });
  const conditions = [
    'NOT list_contains($without, source)',
    game && 'game = $game',
    board && 'board = $board',
    batches && `game_id IN (SELECT game_id FROM ${views.batches} WHERE list_contains($batches, batch_id))`,
    agents && `game_id IN (SELECT game_id FROM ${views.seats} WHERE ${agentAmong('$agents')})`,
    since && 'stored_at >= $since::TIMESTAMP',
    until && 'stored_at <= $until::TIMESTAMP',
  ].filter(Boolean);
  const parameters = {
    without,
    ...(game && { game }),
    ...(board && { board }),
    ...(batches && { batches }),
    ...(agents && { agents }),
    ...(since && { since: new Date(since).toISOString() }),
    ...(until && { until: new Date(until.includes('T') ? until : `${until}T23:59:59.999Z`).toISOString() }),
  };
  const ids = await workspace.values(
    `SELECT DISTINCT game_id FROM ${views.games} WHERE ${conditions.join(' AND ')} ORDER BY game_id`,
    parameters,
  );
  return where ? intersection(ids, await gamesWhere(workspace, views.games, where)) : ids;
}

/** The user's condition runs in a query of its own, so that it cannot override the other conditions. */
async function gamesWhere(workspace: Workspace, games: string, condition: string): Promise<string[]> {
  const sql = `SELECT game_id FROM ${games} WHERE ${condition}`;
  const rows = await queryReadOnly<{ game_id: string }>(workspace.root, sql).catch((error) => {
    throw new InputError(`--where takes an SQL condition on the games view: ${messageOf(error)}`);
  });
  return rows.map(({ game_id }) => game_id);
}

async function refuseUnknownNames(workspace: Workspace, { batches, agents }: GameFilter): Promise<void> {
  const batch = batches?.find((id) => !workspace.manifest('batches', id));
  if (batch) throw new InputError(`${workspace.root} has no batch "${batch}": the view batch_games lists them`);
  for (const agent of agents ?? []) {
    if ((await workspace.query(`SELECT 1 FROM seats WHERE ${agentAmong('[$agent]')} LIMIT 1`, { agent })).length > 0)
      continue;
    const seated = await workspace.values(`SELECT DISTINCT agent FROM ${namedApart('seats')} ORDER BY 1`);
    throw new InputError(`"${agent}" played in no stored game. The agents who did: ${seated.join(', ')}`);
  }
}
