import { chunk, groupBy, mapValues, uniqBy } from 'es-toolkit';
import { digest } from '../digest.js';
import { LotReader } from './lots.js';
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

export type StoredTurn = Omit<Row<'turns'>, 'messages'>;

/** A stored game without its prompts, which are most of its size. */
export type GameOutline = Pick<GameRecord, 'game' | 'seats' | 'events'> & { turns: StoredTurn[] };

/** SQL for "this row's game is one of `$games`". */
export const AMONG_GAMES = 'game_id IN (SELECT unnest($games))';

export async function storedAmong(workspace: Workspace, games: string[]): Promise<Set<string>> {
  const rows = await workspace.query<{ game_id: string }>(`SELECT game_id FROM games WHERE ${AMONG_GAMES}`, { games });
  return new Set(rows.map((row) => row.game_id));
}

/** Stores the games that the workspace lacks, and returns how many that was. */
export function storeGames(workspace: Workspace, records: GameRecord[], scratch?: string): Promise<number> {
  return workspace.exclusively('games', async () => {
    const idOf = (record: GameRecord): string => record.game.game_id;
    const stored = await storedAmong(workspace, records.map(idOf));
    const fresh = uniqBy(records, idOf).filter((record) => !stored.has(idOf(record)));
    if (fresh.length === 0) return 0;
    await workspace.ensure(
      'games',
      digest(fresh.map(idOf)),
      async (draft) => {
        await draft.append(
          'games',
          fresh.map(({ game }) => game),
        );
        await draft.append(
          'seats',
          fresh.flatMap(({ seats }) => seats),
        );
        await draft.append(
          'turns',
          fresh.flatMap(({ turns }) => turns),
        );
        await draft.append(
          'events',
          fresh.flatMap(({ events }) => events),
        );
        await draft.append(
          'samples',
          fresh.flatMap(({ samples = [] }) => samples),
        );
        await draft.append(
          'game_metrics',
          fresh.flatMap(({ metrics = [] }) => metrics),
        );
        return { games: fresh.length };
      },
      scratch,
    );
    return fresh.length;
  });
}

/** Gives a set of stored games a name, which workflows pass in place of the games. */
export async function storeBatch(workspace: Workspace, gameIds: string[]): Promise<string> {
  const games = [...new Set(gameIds)].sort();
  const batch_id = `batch-${digest(games)}`;
  await workspace.ensure('batches', batch_id, async (draft) => {
    await draft.append(
      'batch_games',
      games.map((game_id) => ({ batch_id, game_id })),
    );
    return { games: games.length };
  });
  return batch_id;
}

export async function winnersOf(workspace: Workspace, games: string[]): Promise<Record<string, number>> {
  const rows = await workspace.query<{ winner: string; n: number }>(
    `SELECT winner, count(*) AS n FROM games WHERE ${AMONG_GAMES} GROUP BY winner ORDER BY winner`,
    { games },
  );
  return Object.fromEntries(rows.map(({ winner, n }) => [winner, n]));
}

/** For each game that reported any, its metrics by name. */
export async function metricsOf(
  workspace: Workspace,
  games: string[],
): Promise<Record<string, Record<string, number>>> {
  const rows = await workspace.query<Row<'game_metrics'>>(`FROM game_metrics WHERE ${AMONG_GAMES}`, { games });
  return mapValues(
    groupBy(rows, ({ game_id }) => game_id),
    (metrics) => Object.fromEntries(metrics.map(({ metric, value }) => [metric, value])),
  );
}

const GAMES_AT_ONCE = 500;

/** Reads games in the order given, a bounded number at a time. */
export async function* readGames(workspace: Workspace, gameIds: string[]): AsyncGenerator<GameOutline[]> {
  const lots = chunk(gameIds, GAMES_AT_ONCE);
  await using reader = new LotReader(workspace, lots);
  for (const [lot, games] of lots.entries()) {
    const byGame = async <Result extends { game_id: string }>(select: string, order: string) =>
      groupBy(await reader.read<Result>(select, lot, order), (row) => row.game_id);
    const heads = await byGame<Row<'games'>>('SELECT * FROM games', 'game_id');
    const seats = await byGame<Row<'seats'>>('SELECT * FROM seats', 'seat');
    const turns = await byGame<StoredTurn>('SELECT * EXCLUDE (messages, prompt) FROM turns', 'turn');
    const events = await byGame<Row<'events'>>('SELECT * FROM events', 'event');
    yield games.flatMap((id) =>
      (heads[id] ?? []).map((game) => ({
        game,
        seats: seats[id] ?? [],
        turns: turns[id] ?? [],
        events: events[id] ?? [],
      })),
    );
  }
}
