import { uniqBy } from 'es-toolkit';
import type { ResolvedAgent } from '../agents/resolve.js';
import { digest } from '../lib/digest.js';
import { InputError } from '../lib/errors.js';
import { claimItems } from '../stage/claims.js';
import { madeBy, withLock } from '../stage/context.js';
import { type FailedGame, storeFailedGames } from '../store/failed-games.js';
import { type GameRecord, storeBatch, storedAmong } from '../store/games.js';
import { storeSources } from '../store/sources.js';
import { AgentConnections } from './connections.js';
import { warnOfOtherWording } from './other-wording.js';
import { type Hosting, playGamesUnder, seated } from './play-games.js';
import type { Purpose, ScheduledGame } from './schedule.js';
import type { ArenaContext } from './settings.js';

interface BatchOptions {
  source: Purpose;
  concurrency: number;
  /** For a batch that grows round by round: its servers stay up, and reused games are not reported. */
  connections?: AgentConnections;
  hosting?: Hosting;
  /** Told of each game that this worker plays as it ends, which is before it is stored. */
  onPlayed?(record: GameRecord): void;
  /** In place of the stage's own progress. */
  onProgress?(done: number, total: number): void;
}

interface PlayedBatch {
  gameIds: string[];
  /** How many of them had been stored before. */
  reused: number;
  failures: FailedGame[];
}

/** Plays the scheduled games that the workspace lacks, and names all that finished as one batch. */
export async function playBatch(
  context: ArenaContext,
  schedule: ScheduledGame[],
  options: BatchOptions,
): Promise<PlayedBatch & { batch: string }> {
  const { workspace } = context;
  const played = await playAvailable(context, schedule, options);
  const batch = played.gameIds.length > 0 ? await storeBatch(workspace, played.gameIds) : null;
  if (batch) await storeSources(workspace, batch, context.config.plugin.sources ?? []);
  await storeFailedGames(workspace, played.failures, batch);
  return { ...requireSome(played), batch: batch as string };
}

export const playSchedule: typeof playMissing = async (context, schedule, options) =>
  requireSome(await playAvailable(context, schedule, options));

function requireSome(played: PlayedBatch): PlayedBatch {
  const [first] = played.failures;
  if (first && played.gameIds.length === 0) throw new InputError(`Every game failed. The first: ${first.cause}`);
  return played;
}

/** Runs whose games overlap take turns, so that no game is paid for twice. */
export const playAvailable: typeof playMissing = (context, schedule, options) => {
  const name = digest(schedule.map(({ id }) => id));
  const isCostly = ({ spec }: ResolvedAgent): boolean => !['scripted', 'random'].includes(spec.type);
  const costly = schedule.filter(({ lineup }) => lineup.some(isCostly)).map(({ id }) => id);
  return withLock(context, name, async () => {
    using _claim = await claimItems(context, name, costly);
    return await playMissing(context, schedule, options);
  });
};

async function playMissing(
  context: ArenaContext,
  schedule: ScheduledGame[],
  { source, concurrency, connections, hosting, onPlayed, onProgress }: BatchOptions,
): Promise<PlayedBatch> {
  const { workspace, report } = context;
  const ids = schedule.map(({ id }) => id);
  const stored = await storedAmong(workspace, ids);
  const unplayed = schedule.filter(({ id }) => !stored.has(id));
  if (stored.size > 0 && !connections)
    report.note(`${stored.size} of ${ids.length} games were played before with this seed, and are reused.`);
  if (unplayed.length === 0) return { gameIds: ids, reused: stored.size, failures: [] };

  const lineups = unplayed.flatMap(({ lineup }) => lineup);
  const players = uniqBy(lineups, ({ fingerprint }) => fingerprint);
  const fingerprints = players.map(({ fingerprint }) => fingerprint);
  warnOfOtherWording(context, players);
  await using own = new AgentConnections(context, players);
  const failures = new Map<string, FailedGame>();
  let done = stored.size;
  const progress = onProgress ?? report.progress.bind(report, 'games');
  progress(done, ids.length);
  await (connections ?? own).share(playGamesUnder(hosting), {
    key: digest(ids),
    players,
    input: source,
    items: unplayed.map(({ lineup, id, options, seed, rollout }, number) => ({
      ...{ id, options, seed, rollout, number },
      seats: lineup.map(({ fingerprint }) => fingerprints.indexOf(fingerprint)),
    })),
    // A person follows one game at a time.
    concurrency: players.some(({ spec }) => spec.type === 'human') ? 1 : concurrency,
    onDone({ id, number }, { result, problems }) {
      if (result) onPlayed?.(result);
      if (problems?.[id] !== undefined) {
        failures.set(id, failureOf(context, unplayed[number] as ScheduledGame, source, problems[id]));
        report.warn(`Game ${id} failed: ${problems[id]}`);
      }
      progress(++done, ids.length);
    },
  });

  return { gameIds: ids.filter((id) => !failures.has(id)), reused: stored.size, failures: [...failures.values()] };
}

function failureOf(
  context: ArenaContext,
  { id, options, seed, lineup }: ScheduledGame,
  source: Purpose,
  cause: string,
): FailedGame {
  const game = context.config.plugin.game;
  return {
    ...madeBy(context),
    game_id: id,
    game: game.name,
    ...game.describe(options),
    seed,
    source,
    options: JSON.stringify(options),
    game_version: game.version,
    stored_at: new Date().toISOString(),
    lineup: game
      .start(options, seed)
      .seats.map((seat, index) => ({ ...seat, ...seated(lineup[index] as ResolvedAgent) })),
    cause,
  };
}
