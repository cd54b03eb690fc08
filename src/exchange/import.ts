import { statSync } from 'node:fs';
import { basename } from 'node:path';
import { chunk, difference, once } from 'es-toolkit';
import { glob } from 'tinyglobby';
import { digest } from '../lib/digest.js';
import { InputError } from '../lib/errors.js';
import type { GameSection } from '../settings/game.js';
import type { StageContext } from '../stage/context.js';
import { madeBy } from '../stage/context.js';
import { AMONG_GAMES, type GameOutline, type GameRecord, readGames, storeBatch, storeGames } from '../store/games.js';
import { matchingGames, TEST_SOURCES } from '../store/selection.js';
import type { Workspace } from '../store/workspace.js';

/** Reads one game's records from other people's files. */
export interface Importer {
  game: string;
  /** By the name of the file. A reader throws an `InputError` for a record that it refuses. */
  readers: Record<string, (path: string) => GameRecord>;
  /** The name of the file that holds a human game in the config's language. */
  humanGameFile(settings: GameSection): string;
  /** A digest of what was dealt and played, whoever played it and however it was saved. */
  identify(game: GameOutline): string;
}

/** The run's log has them all. */
const PROBLEMS_RETURNED = 50;

export async function findRecords(paths: string[], { readers }: Importer): Promise<string[]> {
  const names = Object.keys(readers);
  const patterns = names.map((name) => `**/${name}`);
  const files = new Set<string>();
  for (const path of paths) {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) throw new InputError(`${path}: there is no such file or folder`);
    const found = stats.isDirectory()
      ? await glob(patterns, { cwd: path, absolute: true })
      : [path].filter((file) => names.includes(basename(file)));
    if (found.length === 0)
      throw new InputError(`${path}: holds no game. Games are in files named ${names.join(', ')}`);
    for (const file of found.sort()) files.add(file);
  }
  return [...files];
}

/** Stores every record under some paths that replays by the rules, and reports the others. */
export async function importGames(context: StageContext, paths: string[], importer: Importer) {
  const { workspace, report, signal } = context;
  const files = await findRecords(paths, importer);
  const gameIds: string[] = [];
  const storedPlays = once(() => playsIn(workspace, importer));
  const problems: string[] = [];
  let added = 0;
  for (const some of chunk(files, 100)) {
    signal.throwIfAborted();
    report.progress('files', gameIds.length + problems.length, files.length);
    const records = some.flatMap((file) => {
      try {
        return importer.readers[basename(file)]?.(file) ?? [];
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        problems.push(error.message);
        report.warn(error.message);
        return [];
      }
    });
    const unknown: GameRecord[] = [];
    for (const record of records) {
      // A log with nothing to say where it came from may be of a game that is stored under another id.
      const same = record.game.source === 'original' ? (await storedPlays()).get(importer.identify(record)) : undefined;
      gameIds.push(same ?? record.game.game_id);
      if ((same ?? record.game.game_id) === record.game.game_id) unknown.push(record);
    }
    added += await storeGames(workspace, unknown, madeBy(context));
    for (const { game } of await differingFromStored(workspace, unknown)) {
      report.warn(
        `${game.origin}: this game is already stored with other answers, notes or agents, and stays so. To use this version, import it into a new workspace.`,
      );
    }
  }

  const tests = await workspace.values(
    `SELECT game_id FROM games WHERE ${AMONG_GAMES} AND list_contains($tests, source)`,
    { games: gameIds, tests: TEST_SOURCES },
  );
  if (tests.length > 0)
    report.note(`${tests.length} of the games were played to test a model, and stay out of the batch.`);
  // Games that tested a model stay out, since naming a batch lets its games be trained on.
  const batch = await storeBatch(workspace, difference(gameIds, tests));
  const already_stored = gameIds.length - added;
  report.note(`${added} games added, ${already_stored} already stored, ${problems.length} refused: ${batch}`);
  return { batch, added, already_stored, failed: problems.length, problems: problems.slice(0, PROBLEMS_RETURNED) };
}

/** The stored games, by a digest of their deals and moves. Among equal games, one that tested a model is preferred. */
async function playsIn(workspace: Workspace, { game, identify }: Importer): Promise<Map<string, string>> {
  const plays = new Map<string, string>();
  for await (const games of readGames(workspace, await matchingGames(workspace, { game }))) {
    for (const outline of games) {
      const play = identify(outline);
      if (!plays.has(play) || TEST_SOURCES.includes(outline.game.source)) plays.set(play, outline.game.game_id);
    }
  }
  return plays;
}

async function differingFromStored(workspace: Workspace, records: GameRecord[]): Promise<GameRecord[]> {
  const contentOf = ({ game, seats, turns }: GameOutline): string =>
    digest(
      game.game_id,
      seats.map(({ agent }) => agent),
      // An export writes the move itself where there was a fallback.
      turns.map(({ response, fallback }) => (fallback ? null : response?.toWellFormed())),
    );
  const stored = new Set<string>();
  const ids = records.map(({ game }) => game.game_id);
  for await (const games of readGames(workspace, ids)) for (const game of games) stored.add(contentOf(game));
  return records.filter((record) => !stored.has(contentOf(record)));
}
