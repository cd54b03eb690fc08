import { mkdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { difference, range, uniq, uniqBy } from 'es-toolkit';
import type { Attendance } from '../agents/human.js';
import { type ResolvedAgent, resolveAgent, resolveForTest } from '../agents/resolve.js';
import { playAvailable } from '../arena/batch.js';
import { AgentConnections } from '../arena/connections.js';
import { scheduleGame } from '../arena/schedule.js';
import { statsOf } from '../evaluation/stats.js';
import { digest } from '../lib/digest.js';
import { InputError } from '../lib/errors.js';
import { counted } from '../lib/figures.js';
import { readJson, writeJson } from '../lib/json.js';
import { storeFailedGames } from '../store/failed-games.js';
import { costOfGames, storeBatch } from '../store/games.js';
import { asKnown, peopleIn } from '../store/people.js';
import { Desk } from './desk.js';
import { Pace } from './pace.js';
import { dealOf } from './seating.js';
import { type Study, type StudyContext, standInOf } from './settings.js';

const POLL_MS = 100;
/** Someone who lets the clock run out this often in a row is taken to have left. */
const MISSES = 2;

/** How long a person is waited for between games. */
const patienceMs = ({ config }: StudyContext): number =>
  1000 * MISSES * (config.study?.turn_clock_s ?? Number.POSITIVE_INFINITY);

/** Plays a study's games one after another, and after each asks its people which seats were models. */
export async function holdStudy(context: StudyContext) {
  const { workspace, config, report, runId } = context;
  const study = config.study as Study;
  const desks = Desk.ofStudy(workspace, runId, study.people);
  for (const { folder } of desks) mkdirSync(folder, { recursive: true });
  const players = await playersOf(context, study);
  const everyone = uniqBy([...players.values()], ({ fingerprint }) => fingerprint);
  const pace = new Pace(study, workspace.path('runs', runId, 'timings.jsonl'));
  const standIn = players.get(standInOf(study)) as ResolvedAgent;
  const deskOf = (person: string) => desks.find(({ name }) => players.get(name)?.name === person) as Desk;
  const hosting = {
    standIn,
    holdBack: pace.holdBack,
    attendanceOf: (person: string) => attendanceAt(deskOf(person), study, pace),
  };
  await using connections = new AgentConnections(context, everyone);
  // A model that is still loading when its turn comes would be slower than any person.
  await connections.ready();
  report.note("Each person's link is on the Play page of makto ui.");

  const games: string[] = [];
  for (const round of range(1, study.games + 1)) {
    report.progress('games', round - 1, study.games);
    const absent = await whoIsAbsent(context, desks, round);
    const { setup, seats } = dealOf(config, round, absent);
    const lineup = seats.map((name) => (absent.includes(name) ? standIn : (players.get(name) as ResolvedAgent)));
    const game = scheduleGame(config, setup, { seats: lineup.map(({ name }) => name) }, everyone);
    const seatOf = ({ name }: Desk): number | null => (absent.includes(name) ? null : seats.indexOf(name) + 1 || null);
    for (const desk of desks) desk.place({ round, game_id: game.id, seat: seatOf(desk) });
    const options = { source: 'study', concurrency: 1, connections, hosting, onProgress() {} } as const;
    const wasAbandoned = desks.some((desk) => desk.wasAbandoned(round));
    const { gameIds = [], failures = [] } = wasAbandoned ? {} : await playAvailable(context, [game], options);
    await storeFailedGames(workspace, failures, null);
    if (gameIds.length === 0) {
      for (const desk of desks) desk.abandon(round);
      continue;
    }
    games.push(game.id);
    if (study.seating === 'teams') continue;
    const table = { game_id: game.id, round, seats: seats.length };
    await Promise.all(desks.filter(seatOf).map((desk) => collectGuess(context, desk, seatOf(desk) as number, table)));
  }
  if (games.length === 0) throw new InputError(`Every game failed. The log says why: makto runs show ${runId}`);

  const batch = await storeBatch(workspace, games);
  report.cost(batch, await costOfGames(workspace, games));
  const { winners, people, ratings, behaviour } = await statsOf(workspace, () => config.plugin, { batches: [batch] });
  const consents = desks.map(({ name, consentedAt }) => ({ person: name, consented_at: consentedAt ?? null }));
  report.note(`${counted(games.length, 'game')} with people: ${batch}`);
  return {
    batch,
    games: games.length,
    failed: study.games - games.length,
    winners,
    people,
    ratings,
    behaviour,
    consents,
  };
}

/** By the names that the study gives them. A person is the same agent as at any other table, in games of this run's own. */
async function playersOf(context: StudyContext, study: Study): Promise<Map<string, ResolvedAgent>> {
  const players = new Map<string, ResolvedAgent>();
  for (const name of uniq([...study.models, standInOf(study)])) players.set(name, await resolveAgent(context, name));
  const known = await peopleIn(context.workspace);
  for (const typed of study.people) {
    const name = asKnown(known, typed);
    const agents = { [name]: { type: 'human', via: 'browser' } } as const;
    players.set(typed, await resolveForTest({ ...context, config: { ...context.config, agents } }, name));
  }
  return players;
}

async function until({ signal }: StudyContext, isDone: () => boolean): Promise<void> {
  while (!isDone()) await sleep(POLL_MS, undefined, { signal });
}

/** Waits until all who are there are ready. The answer is kept, so that a resumed study deals the same game. */
async function whoIsAbsent(context: StudyContext, desks: Desk[], round: number): Promise<string[]> {
  const file = context.workspace.path('runs', context.runId, `absent-${round}.json`);
  const known = readJson<string[]>(file);
  if (known) return known;
  // Reading the consent text takes as long as it takes.
  const patience = round > 1 ? patienceMs(context) : Number.POSITIVE_INFINITY;
  let [ready, firstReadyAt, allHadLeft] = [[] as Desk[], 0, false];
  await until(context, () => {
    const present = desks.filter((desk) => !desk.isAway);
    if (ready.length === 0) firstReadyAt = Date.now();
    ready = present.filter((desk) => desk.isReadyFor(round));
    // After a break, the first one back must not start a game alone.
    allHadLeft ||= present.length === 0 && Number.isFinite(patience);
    const awaited = allHadLeft ? desks : present;
    return ready.length > 0 && (ready.length === awaited.length || Date.now() > firstReadyAt + patience);
  });
  const absent = difference(desks, ready);
  for (const desk of absent) desk.isAway = true;
  const names = absent.map(({ name }) => name);
  writeJson(file, names);
  return names;
}

/** Each guess is stored as it comes, so that a study which is closed early keeps it. */
async function collectGuess(
  context: StudyContext,
  desk: Desk,
  seat: number,
  { game_id, round, seats }: { game_id: string; round: number; seats: number },
): Promise<void> {
  const deadline = Date.now() + patienceMs(context);
  await until(context, () => desk.guessIn(round) !== undefined || desk.isAway || Date.now() > deadline);
  if (desk.guessIn(round) === undefined) {
    desk.isAway = true;
    desk.guess(round, null);
  }
  const named = desk.guessIn(round);
  if (!named) return;
  const others = range(1, seats + 1).filter((about) => about !== seat);
  const guesses = others.map((about) => ({ game_id, seat, about, said_model: named.includes(about) }));
  const part = { rows: { guesses }, manifest: { run_id: context.runId } };
  await context.workspace.publish('guesses', digest(game_id, seat), part);
}

function attendanceAt(desk: Desk, { turn_clock_s }: Study, pace: Pace): Attendance {
  let misses = 0;
  return {
    seconds: turn_clock_s,
    isAway: () => desk.isAway,
    answered(decision, move, askedAt) {
      misses = 0;
      pace.note(decision, move, (Date.now() - askedAt) / 1000);
    },
    ranOutOfTime() {
      if (++misses % MISSES === 0) desk.isAway = true;
    },
  };
}
