import { uniqBy } from 'es-toolkit';
import type { Entrant } from '../agents/entrant.js';
import { humanAgent } from '../agents/human.js';
import { type ReadyRoster, Roster } from '../agents/roster.js';
import { gameOf } from '../config/games.js';
import { digest } from '../digest.js';
import { InputError } from '../errors.js';
import { Random } from '../games/random.js';
import { inTurn, type StageContext } from '../runs/context.js';
import { Desk } from '../runs/desks.js';
import { doDurably, type WorkTools } from '../runs/durable-work.js';
import { type GameRecord, storeBatch, storedAmong, storeGames } from '../store/games.js';
import { type Fixture, type Purpose, setupFor } from './fixtures.js';
import { playOut } from './play.js';
import { recordOf } from './record.js';
import { GameFailed } from './turn.js';

interface BatchOptions {
  source: Purpose;
  concurrency: number;
  /** For a batch that grows round by round: its servers stay up, and finding games played is no news. */
  roster?: Roster;
  /** Told of each game as it ends, which is before it is stored. */
  onPlayed?(record: GameRecord): void;
  /** In place of the stage's own progress. */
  onProgress?(done: number, total: number): void;
}

interface PlayedBatch {
  gameIds: string[];
  failed: number;
}

/** Plays the fixtures that the workspace lacks, and names all that finished as one batch. */
export async function playBatch(
  context: StageContext,
  fixtures: Fixture[],
  options: BatchOptions,
): Promise<PlayedBatch & { batch: string }> {
  const played = await playFixtures(context, fixtures, options);
  return { ...played, batch: await storeBatch(context.workspace, played.gameIds) };
}

export const playFixtures: typeof playMissing = (context, fixtures, options) =>
  inTurn(context, digest(fixtures.map(({ id }) => id)), () => playMissing(context, fixtures, options));

async function playMissing(
  context: StageContext,
  fixtures: Fixture[],
  { source, concurrency, roster, onPlayed, onProgress }: BatchOptions,
): Promise<PlayedBatch> {
  const { workspace, report } = context;
  const ids = fixtures.map(({ id }) => id);
  const stored = await storedAmong(workspace, ids);
  const unplayed = fixtures.filter(({ id }) => !stored.has(id));
  if (stored.size > 0 && !roster)
    report.note(`${stored.size} of ${ids.length} games were played before with this seed, and are reused.`);
  if (unplayed.length === 0) return { gameIds: ids, failed: 0 };

  const entrants = uniqBy(
    unplayed.flatMap(({ lineup }) => lineup),
    ({ name }) => name,
  );
  warnOfOtherWording(context, entrants);
  await using own = new Roster(context, entrants);
  const ready = await (roster ?? own).ready();
  const failures = new Map<string, string>();
  let done = stored.size;
  const progress = onProgress ?? report.progress.bind(report, 'games');
  progress(done, ids.length);
  await doDurably(ready.context, {
    key: digest(ids),
    items: unplayed.map((fixture, number) => ({ ...fixture, number })),
    // A person follows one game at a time.
    concurrency: entrants.some(({ spec }) => spec.type === 'human') ? 1 : concurrency,
    async work(fixture, tools) {
      try {
        const record = await playFixture(ready, fixture, source, tools);
        onPlayed?.(record);
        return record;
      } catch (error) {
        if (!(error instanceof GameFailed)) throw error;
        failures.set(fixture.id, error.message);
        report.warn(`Game ${fixture.id} failed: ${error.message}`);
        return undefined;
      } finally {
        if (!tools.halt.aborted) progress(++done, ids.length);
      }
    },
    rowsIn: ({ turns }) => turns.length,
    store: (records) => storeGames(workspace, records),
  });

  if (failures.size === ids.length) throw new InputError(`Every game failed. The first: ${[...failures.values()][0]}`);
  return { gameIds: ids.filter((id) => !failures.has(id)), failed: failures.size };
}

async function playFixture(
  { context: { config, workspace, runId }, agentFor }: ReadyRoster,
  { id, options, seed, rollout, lineup, number }: Fixture & { number: number },
  source: BatchOptions['source'],
  tools: WorkTools,
): Promise<GameRecord> {
  const game = gameOf(config.game);
  const match = game.start(options, seed);
  const agents = lineup.map((entrant, index) =>
    entrant.spec.type === 'human'
      ? humanAgent(entrant.name, match, Desk.open(workspace, runId, id, index + 1), {
          game: game.name,
          language: game.describe(options).language,
          via: entrant.spec.via,
        })
      : agentFor(entrant, number),
  );
  const turns = await playOut(match, agents, rollout > 0 ? new Random(seed, rollout).below(2 ** 48) : seed, tools);
  const names = agents.map(({ name }) => name);
  return recordOf(game, options, match, turns, names, { game_id: id, seed, source, origin: null });
}

export function warnOfOtherWording({ config, report }: StageContext, entrants: Entrant[]): void {
  // Every game has tasks to test on, though a task file may have none to train on.
  const { wording } = gameOf(config.game).describe(setupFor(config, 'evaluation', 0).options);
  for (const { name, model } of entrants) {
    if (model?.wordings?.length && !model.wordings.includes(wording)) {
      report.warn(
        `${name} was trained on ${model.wordings.join(' and ')} prompts, but these are ${wording}: give it the config that trained it.`,
      );
    }
  }
}
