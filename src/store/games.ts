import { groupBy, mapValues, uniq, uniqBy } from 'es-toolkit';
import type { Message } from '../games/game.js';
import { digest } from '../lib/digest.js';
import { compact } from './compaction.js';
import { readingAhead, rowsByGame, type Shard, shardsOf } from './shards.js';
import type { Row } from './tables.js';
import type { Workspace } from './workspace.js';

/** One finished game, whoever played it. */
export interface GameRecord {
  game: Row<'games'>;
  seats: Row<'seats'>[];
  turns: Row<'turns'>[];
  events: Row<'events'>[];
  samples?: Row<'samples'>[];
  metrics?: Row<'game_metrics'>[];
}

export type StoredTurn = Omit<Row<'turns'>, 'messages' | 'calls'>;

/** A stored game without its prompts, which are most of its size. */
export type GameOutline = Pick<GameRecord, 'game' | 'seats' | 'events'> & { turns: StoredTurn[] };

/** SQL for "this row's game is one of `$games`". */
export const AMONG_GAMES = 'game_id IN (SELECT unnest($games))';

/** A turn's name, `GAME/TURN`. */
export const turnId = ({ game_id, turn }: { game_id: string; turn: number }): string => `${game_id}/${turn}`;

export async function storedAmong(workspace: Workspace, games: string[]): Promise<Set<string>> {
  return new Set(await workspace.values(`SELECT game_id FROM games WHERE ${AMONG_GAMES}`, { games }));
}

/** Stores the games that the workspace lacks, and returns how many that was. */
export async function storeGames(
  workspace: Workspace,
  records: GameRecord[],
  madeBy?: Pick<Row<'games'>, 'run_id' | 'schedule_id'>,
): Promise<number> {
  const added = await workspace.exclusively('games', async (scratch) => {
    const idOf = (record: GameRecord): string => record.game.game_id;
    const stored = await storedAmong(workspace, records.map(idOf));
    const fresh = uniqBy(records, idOf).filter((record) => !stored.has(idOf(record)));
    const rows = {
      games: fresh.map(({ game }) => ({ ...game, ...madeBy })),
      seats: fresh.flatMap(({ seats }) => seats),
      turns: fresh.flatMap(({ turns }) => turns),
      events: fresh.flatMap(({ events }) => events),
      samples: fresh.flatMap(({ samples }) => samples ?? []),
      game_metrics: fresh.flatMap(({ metrics }) => metrics ?? []),
    };
    if (fresh.length > 0)
      await workspace.publish('games', digest(fresh.map(idOf)), { rows, manifest: { games: fresh.length } }, scratch);
    return fresh.length;
  });
  await compact(workspace, 'games');
  return added;
}

/** Gives a set of stored games a name, which workflows pass in place of the games. */
export async function storeBatch(workspace: Workspace, gameIds: string[]): Promise<string> {
  const games = [...new Set(gameIds)].sort();
  const batch_id = `batch-${digest(games)}`;
  const batch_games = games.map((game_id) => ({ batch_id, game_id }));
  await workspace.publish('batches', batch_id, { rows: { batch_games }, manifest: { games: games.length } });
  return batch_id;
}

export async function winnersOf(workspace: Workspace, games: string[]): Promise<Record<string, number>> {
  const rows = await workspace.query<{ winner: string; n: number }>(
    `SELECT winner, count(*) AS n FROM games WHERE ${AMONG_GAMES} GROUP BY winner ORDER BY winner`,
    { games },
  );
  return Object.fromEntries(rows.map(({ winner, n }) => [winner, n]));
}

type Metrics = Record<string, number>;

/** For each game that reported any, its metrics by name. */
export async function metricsOf(workspace: Workspace, games: string[]): Promise<Record<string, Metrics>> {
  const rows = await workspace.query<Row<'game_metrics'>>(`FROM game_metrics WHERE ${AMONG_GAMES}`, { games });
  const byGame = groupBy(rows, ({ game_id }) => game_id);
  return mapValues(byGame, (metrics) => Object.fromEntries(metrics.map(({ metric, value }) => [metric, value])));
}

/** The prompts of some turns, by `turnId`. */
export async function promptsOf(workspace: Workspace, turns: StoredTurn[]): Promise<Map<string, Message[]>> {
  const rows = await workspace.query<{ id: string; messages: Message[] }>(
    `SELECT game_id || '/' || turn AS id, messages FROM turns WHERE ${AMONG_GAMES} AND id IN (SELECT unnest($turns))`,
    { games: uniq(turns.map(({ game_id }) => game_id)), turns: turns.map(turnId) },
  );
  return new Map(rows.map(({ id, messages }) => [id, messages]));
}

/** Reads games a shard at a time. */
export async function* readGames(workspace: Workspace, gameIds: string[]): AsyncGenerator<GameOutline[]> {
  yield* readingAhead(await shardsOf(workspace, gameIds), readShard);
}

export async function readShard({ games, store }: Shard): Promise<GameOutline[]> {
  const turnsSql = `SELECT * EXCLUDE (messages, prompt, calls) FROM turns WHERE ${AMONG_GAMES}`;
  const [gameRows, seats, turns, events] = await Promise.all([
    store.query<Row<'games'>>(`FROM games WHERE ${AMONG_GAMES}`, { games }),
    rowsByGame<Row<'seats'>>(store, `FROM seats WHERE ${AMONG_GAMES}`, { games }, ({ seat }) => seat),
    rowsByGame<StoredTurn>(store, turnsSql, { games }, ({ turn }) => turn),
    rowsByGame<Row<'events'>>(store, `FROM events WHERE ${AMONG_GAMES}`, { games }, ({ event }) => event),
  ]);
  const gameRowsOf = groupBy(gameRows, ({ game_id }) => game_id);
  return games.flatMap((id) =>
    (gameRowsOf[id] ?? []).map((game) => ({
      game,
      seats: seats.get(id) ?? [],
      turns: turns.get(id) ?? [],
      events: events.get(id) ?? [],
    })),
  );
}

/** What the answers in some games cost. */
export async function costOfGames(workspace: Workspace, games: string[]): Promise<{ tokens: number; dollars: number }> {
  const [cost] = await workspace.query<{ tokens: number; dollars: number }>(
    `SELECT coalesce(sum(prompt_tokens), 0) + coalesce(sum(completion_tokens), 0) AS tokens, round(coalesce(sum(dollars), 0), 9) AS dollars
     FROM turns WHERE ${AMONG_GAMES}`,
    { games },
  );
  return cost ?? { tokens: 0, dollars: 0 };
}
