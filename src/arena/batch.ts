import { uniqBy } from 'es-toolkit';
import { humanAgent } from '../agents/human.js';
import type { ResolvedAgent } from '../agents/resolve.js';
import { SeatMailbox } from '../agents/seat-mailbox.js';
import { startMatch } from '../games/game.js';
import { Random } from '../games/random.js';
import { digest } from '../lib/digest.js';
import { GameFailed, InputError } from '../lib/errors.js';
import { claimItems } from '../stage/claims.js';
import { madeBy, withLock } from '../stage/context.js';
import { doDurably, type WorkTools } from '../stage/durable-work.js';
import { type FailedGame, storeFailedGames } from '../store/failed-games.js';
import { type GameRecord, storeBatch, storedAmong, storeGames } from '../store/games.js';
import { storeSources } from '../store/sources.js';
import { AgentConnections, type ConnectedAgents } from './connections.js';
import { warnOfOtherWording } from './other-wording.js';
import { playOut } from './play.js';
import { recordOf, type SeatedAgent } from './record.js';
import type { Purpose, ScheduledGame } from './schedule.js';
import type { ArenaContext } from './settings.js';

interface BatchOptions {
  source: Purpose;
  concurrency: number;
  /** For a batch that grows round by round: its servers stay up, and reused games are not reported. */
  connections?: AgentConnections;
  /** Told of each game as it ends, which is before it is stored. */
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
  { source, concurrency, connections, onPlayed, onProgress }: BatchOptions,
): Promise<PlayedBatch> {
  const { workspace, report } = context;
  const ids = schedule.map(({ id }) => id);
  const stored = await storedAmong(workspace, ids);
  const unplayed = schedule.filter(({ id }) => !stored.has(id));
  if (stored.size > 0 && !connections)
    report.note(`${stored.size} of ${ids.length} games were played before with this seed, and are reused.`);
  if (unplayed.length === 0) return { gameIds: ids, reused: stored.size, failures: [] };

  const lineups = unplayed.flatMap(({ lineup }) => lineup);
  const players = uniqBy(lineups, ({ name }) => name);
  warnOfOtherWording(context, players);
  await using own = new AgentConnections(context, players);
  const ready = await (connections ?? own).ready();
  const failures = new Map<string, FailedGame>();
  let done = stored.size;
  const progress = onProgress ?? report.progress.bind(report, 'games');
  progress(done, ids.length);
  await doDurably(ready.context, {
    key: digest(ids),
    items: unplayed.map((scheduled, number) => ({ ...scheduled, number })),
    // A person follows one game at a time.
    concurrency: players.some(({ spec }) => spec.type === 'human') ? 1 : concurrency,
    async work(scheduled, tools) {
      try {
        const record = await playScheduled(ready, scheduled, source, tools);
        onPlayed?.(record);
        return record;
      } catch (error) {
        if (!(error instanceof GameFailed)) throw error;
        failures.set(scheduled.id, failureOf(context, scheduled, source, error.message));
        report.warn(`Game ${scheduled.id} failed: ${error.message}`);
        return undefined;
      } finally {
        if (!tools.halt.aborted) progress(++done, ids.length);
      }
    },
    rowsIn: ({ turns }) => turns.length,
    store: (records) => storeGames(workspace, records, madeBy(context)),
  });

  return { gameIds: ids.filter((id) => !failures.has(id)), reused: stored.size, failures: [...failures.values()] };
}

const seated = ({ name, id }: ResolvedAgent): SeatedAgent => ({ agent: name, agent_id: id ?? null });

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

async function playScheduled(
  { context: { config, workspace, runId }, agentFor }: ConnectedAgents,
  { id, options, seed, rollout, lineup, number }: ScheduledGame & { number: number },
  source: BatchOptions['source'],
  tools: WorkTools,
): Promise<GameRecord> {
  const game = config.plugin.game;
  const match = await startMatch(game, options, seed);
  const agents = lineup.map((player, index) =>
    player.spec.type === 'human'
      ? humanAgent(player.name, match, SeatMailbox.open(workspace, runId, id, index + 1), {
          game: game.name,
          language: game.describe(options).language,
          via: player.spec.via,
        })
      : agentFor(player, number),
  );
  const turns = await playOut(match, agents, rollout > 0 ? new Random(seed, rollout).below(2 ** 48) : seed, tools);
  return recordOf(game, options, match, turns, lineup.map(seated), { game_id: id, seed, source, origin: null });
}
