import { groupBy, meanBy, partition } from 'es-toolkit';
import { type Count, estimate, type Rate } from '../lib/intervals.js';
import { namedApart } from '../store/agent-names.js';
import { AMONG_GAMES } from '../store/games.js';
import { ALL_PEOPLE, gamesWithPeople, IS_PERSON } from '../store/people.js';
import type { GameChoice } from '../store/selection.js';
import type { Workspace } from '../store/workspace.js';
import type { Ratings } from './ratings.js';
import { ratingsOf, type WinRate, winRates } from './win-rates.js';

const ALL_MODELS = 'all models';

/** How often people said of some seats that they were models. For a model, that is the rate at which it was detected. */
interface Detection extends Rate {
  agent: string;
  guesses: number;
  /** What it would be, had each person named as many seats at random. */
  by_chance: number;
}

/** The games in which people sat. */
export interface PeopleReport {
  games: number;
  /** Each person, all of them, and then the others. `games` counts seats. */
  by_seat: WinRate[];
  /** All people against each agent that held the whole of the other side. `games` counts games. */
  head_to_head: (WinRate & { opponent: string })[];
  /** With all people as one agent. */
  ratings: Ratings;
  detection: Detection[];
  stand_in_turns: number;
}

export async function peopleReportOf(workspace: Workspace, among: GameChoice): Promise<PeopleReport | undefined> {
  const games = await gamesWithPeople(workspace, among.games);
  if (games.length === 0) return undefined;
  const [apart, together] = [
    { games, failed: [] },
    { games, failed: [], peopleAsOne: true },
  ];
  const [people, others] = partition(await winRates(workspace, apart, 'person'), ({ person }) => Boolean(person));
  const all = (await winRates(workspace, together, 'person')).filter(({ person }) => person);
  const [stand_in_turns = 0] = await workspace.values<number>(
    `SELECT count(stand_in) FROM turns WHERE ${AMONG_GAMES}`,
    { games },
  );
  return {
    games: games.length,
    by_seat: [...people, ...all, ...others],
    head_to_head: (await winRates(workspace, together, 'opponent')).filter(({ agent }) => agent === ALL_PEOPLE),
    ratings: await ratingsOf(workspace, together),
    detection: await detectionIn(workspace, games),
    stand_in_turns,
  };
}

interface Guess {
  game_id: string;
  agent: string;
  person: boolean;
  said_model: boolean;
  by_chance: number;
}

/** A seat in which a stand-in played any turn was neither a person's nor a model's, so guesses about it do not count. */
async function detectionIn(workspace: Workspace, games: string[]): Promise<Detection[]> {
  const guesses = await workspace.query<Guess>(
    `WITH chosen AS (FROM seats WHERE ${AMONG_GAMES})
     SELECT game_id, agent, ${IS_PERSON} AS person, said_model, by_chance
     FROM (SELECT game_id, about AS seat, said_model, avg(said_model::INT) OVER (PARTITION BY game_id, guesses.seat) AS by_chance
           FROM guesses WHERE ${AMONG_GAMES})
     JOIN ${namedApart('chosen')} USING (game_id, seat)
     ANTI JOIN (SELECT game_id, seat FROM turns WHERE ${AMONG_GAMES} AND stand_in IS NOT NULL) USING (game_id, seat)
     ORDER BY agent, game_id, by_chance`,
    { games },
  );
  const [ofPeople, ofModels] = partition(guesses, ({ person }) => person);
  const byModel = Object.entries(groupBy(ofModels, ({ agent }) => agent));
  const groups: [string, Guess[]][] = [
    ...byModel,
    [ALL_MODELS, byModel.length > 1 ? ofModels : []],
    [ALL_PEOPLE, ofPeople],
  ];
  return groups
    .filter(([, some]) => some.length > 0)
    .map(([agent, some]) => {
      const byGame = Object.values(groupBy(some, ({ game_id }) => game_id));
      const counts = byGame.map(
        (ofGame): Count => [ofGame.filter(({ said_model }) => said_model).length, ofGame.length],
      );
      return {
        agent,
        guesses: some.length,
        ...estimate(counts),
        by_chance: meanBy(some, ({ by_chance }) => by_chance),
      };
    });
}
