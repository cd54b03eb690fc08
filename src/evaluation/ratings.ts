import { chunk, countBy, groupBy, mean, partition, range, sortBy, sumBy, uniq } from 'es-toolkit';
import { CholeskyDecomposition, Matrix } from 'ml-matrix';
import { Random } from '../games/random.js';
import { InputError } from '../lib/errors.js';

const ELO_PER_LOGIT = 400 / Math.LN10;
/** In logits. It keeps the rating of an agent who never lost finite, and hardly moves a well-tested one. */
const PRIOR_SD = 2;
const RESAMPLES = 400;
/** More deals than this are resampled in bundles, which is as accurate and keeps the work bounded. */
const BUNDLES = 500;
/** A few deals that all end alike show no luck when resampled, so each rating is also given the luck of this many. */
const IMAGINARY_DEALS = 3;

/** One game between two teams, each given as the agent in each of its seats. */
export interface Result {
  /** Games of one deal are resampled together. */
  deal: string;
  board: string;
  /** The home side. */
  side?: string;
  home: string[];
  away: string[];
  /** The home team's: 1, 0.5 or 0. Null for a game with no result. */
  score: number | null;
}

interface Points {
  rating: number;
  rating_low: number;
  rating_high: number;
}

export interface Ratings {
  /**
   * By `group`, and then best first. Agents of different groups have never met, even through others, so their ratings
   * cannot be compared. Group 1 is the anchor's, or else the largest.
   */
  agents: ({ agent: string; games: number; group: number } & Points)[];
  /** What the home side is worth on each board, between equal teams. */
  advantages: (Pick<Result, 'board' | 'side'> & Points)[];
}

/** One game. Its terms give the home team's log-odds as a sum of parameters. */
interface Trial {
  terms: { parameter: number; weight: number }[];
  score: number;
}

/**
 * A Bradley–Terry model in which a team is as strong as the mean of its seats, in Elo points from `anchor`
 * or from the mean agent of each group.
 */
export function rate(all: Result[], anchor?: string): Ratings {
  // Self-play compares nobody, and would tie the side's advantage to that one agent's style.
  const contests = all.filter(({ home, away }) => [...home, ...away].some((agent) => agent !== home[0]));
  const [results, gaps] = partition(contests, ({ score }) => score !== null);
  const played = new Map<string, number>();
  for (const { home, away } of results)
    for (const agent of new Set([...home, ...away])) played.set(agent, (played.get(agent) ?? 0) + 1);
  const agents = [...played.keys()].sort();
  const boards = [...new Set(results.map(({ board }) => board))].sort();
  if (anchor !== undefined && !agents.includes(anchor))
    throw new InputError(`"${anchor}" has no rating. Those who have: ${agents.join(', ') || 'nobody'}`);
  if (results.length === 0) return { agents: [], advantages: [] };

  const trialOf = ({ home, away, board, score }: Result): Trial => {
    const terms = [{ parameter: agents.length + boards.indexOf(board), weight: 1 }];
    const add = (agent: string, weight: number): void => {
      const parameter = agents.indexOf(agent);
      const term = terms.find((other) => other.parameter === parameter);
      if (term) term.weight += weight;
      else terms.push({ parameter, weight });
    };
    for (const agent of home) add(agent, 1 / home.length);
    for (const agent of away) add(agent, -1 / away.length);
    return { terms, score: score ?? 0 };
  };
  const deals = Object.values(groupBy(results, ({ deal }) => `deal ${deal}`)).map((games) => games.map(trialOf));
  const groups = groupsOf(results, anchor).map((names) => names.map((agent) => agents.indexOf(agent)));
  const groupOf = agents.map((_, index) => groups.findIndex((members) => members.includes(index)));
  const inPoints = (parameters: number[]): number[] => {
    const zeros = groups.map((members, group) =>
      mean(
        (anchor !== undefined && group === 0 ? [agents.indexOf(anchor)] : members).map(
          (index) => parameters[index] as number,
        ),
      ),
    );
    return parameters.map((logit, index) => ELO_PER_LOGIT * (logit - (zeros[groupOf[index] ?? -1] ?? 0)));
  };

  const best = maximise(deals.flat(), agents.length + boards.length);
  const resamples = bootstrap(deals, best).map(inPoints);
  const unknown = gaps
    .filter(({ home, away, board }) => boards.includes(board) && [...home, ...away].every((agent) => played.has(agent)))
    .map(trialOf);
  const swings = swingsOf(unknown, deals.flat(), best).map((either) => either.map(inPoints));
  const points = inPoints(best).map((rating, index): Points => {
    const sorted = resamples.map((sample) => sample[index] as number).sort((a, b) => a - b);
    const tail = 0.025 * RESAMPLES;
    const slack = (extreme: typeof Math.min): number =>
      sumBy(swings, (either) => extreme(...either.map((step) => step[index] as number)));
    return {
      rating,
      rating_low: (sorted[tail - 1] as number) + slack(Math.min),
      rating_high: (sorted.at(-tail) as number) + slack(Math.max),
    };
  });
  return {
    agents: agents
      .map((agent, index) => ({
        agent,
        games: played.get(agent) as number,
        group: 1 + (groupOf[index] as number),
        ...(points[index] as Points),
      }))
      .sort((a, b) => a.group - b.group || b.rating - a.rating),
    advantages: boards.map((board, index) => ({
      board,
      side: results.find((result) => result.board === board)?.side,
      ...(points[agents.length + index] as Points),
    })),
  };
}

/** The sets of agents that games connect. */
function groupsOf(results: Result[], anchor: string | undefined): string[][] {
  const groups = new Map<string, string[]>();
  for (const { home, away } of results) {
    const met = new Set([...home, ...away].map((agent) => groups.get(agent) ?? [agent]));
    if (met.size === 1) continue;
    const joined = [...new Set([...met].flat())].sort();
    for (const agent of joined) groups.set(agent, joined);
  }
  return sortBy(
    [...new Set(groups.values())],
    [(names) => Number(!names.includes(anchor as string)), (names) => -names.length, ([first]) => first],
  );
}

function chanceIn({ terms }: Trial, parameters: number[]): number {
  let logit = 0;
  for (const { parameter, weight } of terms) logit += weight * (parameters[parameter] as number);
  return 1 / (1 + Math.exp(-logit));
}

/** The gradient of some games' log-likelihood. */
function gradientOf(trials: Trial[], parameters: number[]): number[] {
  const gradient = parameters.map(() => 0);
  for (const trial of trials) {
    const residual = trial.score - chanceIn(trial, parameters);
    for (const { parameter, weight } of trial.terms) (gradient[parameter] as number) += weight * residual;
  }
  return gradient;
}

/** Fisher's information of the prior and the games, each of which counts for `shareOf` it. */
function informationIn(trials: Trial[], parameters: number[], shareOf = (_trial: Trial) => 1): CholeskyDecomposition {
  const information = Matrix.eye(parameters.length, parameters.length, PRIOR_SD ** -2).to2DArray();
  for (const trial of trials) {
    const chance = chanceIn(trial, parameters);
    const variance = shareOf(trial) * chance * (1 - chance);
    for (const one of trial.terms) {
      const row = information[one.parameter] as number[];
      for (const other of trial.terms) (row[other.parameter] as number) += one.weight * other.weight * variance;
    }
  }
  return new CholeskyDecomposition(information);
}

/** Gives Newton's step from `parameters`, given the games' gradient and the prior's centre. */
function newtonAt(
  trials: Trial[],
  parameters: number[],
): (gradient: number[], centre: (parameter: number) => number) => number[] {
  const solver = informationIn(trials, parameters);
  return (gradient, centre) => {
    const withPrior = parameters.map(
      (value, index) => (gradient[index] as number) + (centre(index) - value) / PRIOR_SD ** 2,
    );
    return solver.solve(Matrix.columnVector(withPrior)).getColumn(0);
  };
}

/** For each game with no result, how the parameters would move if it were lost, and if it were won. */
function swingsOf(unknown: Trial[], known: Trial[], best: number[]): number[][][] {
  if (unknown.length === 0) return [];
  const stepFor = newtonAt([...known, ...unknown], best);
  // With the prior centred on the fit, only the one game moves the parameters.
  return unknown.map(({ terms }) =>
    [0, 1].map((score) => stepFor(gradientOf([{ terms, score }], best), (index) => best[index] as number)),
  );
}

/** Logistic regression under a normal prior. */
function maximise(trials: Trial[], size: number): number[] {
  let parameters = range(size).map(() => 0);
  for (let round = 0; round < 100; round++) {
    const step = newtonAt(trials, parameters)(gradientOf(trials, parameters), () => 0);
    const longest = Math.max(...step.map(Math.abs));
    // A full step can overshoot where one side nearly always wins.
    parameters = parameters.map((value, index) => value + (step[index] as number) / Math.max(1, longest));
    if (longest < 0.01) break;
  }
  return parameters;
}

/** Draws the gradient of the imaginary deals, and of a prior whose centre is uncertain. So what the games leave open gets a wide interval. */
function unseenLuck(deals: Trial[][], best: number[], random: Random): () => number[] {
  const parametersOf = (trials: Trial[]): number[] =>
    uniq(trials.flatMap(({ terms }) => terms.map(({ parameter }) => parameter)));
  const dealsWith = countBy(deals.flatMap(parametersOf), (parameter) => parameter);
  const shareOf = ({ terms }: Trial): number =>
    Math.min(1, Math.max(...terms.map(({ parameter }) => IMAGINARY_DEALS / (dealsWith[parameter] as number))));
  const { lowerTriangularMatrix } = informationIn(deals.flat(), best, shareOf);
  return () => lowerTriangularMatrix.mmul(Matrix.columnVector(best.map(() => random.normal()))).getColumn(0);
}

/** Refits to resampled deals, by one Newton step each. */
function bootstrap(deals: Trial[][], best: number[]): number[][] {
  const random = new Random('ratings');
  const gradients = chunk(random.shuffled(deals), Math.ceil(deals.length / BUNDLES)).map((bundle) =>
    gradientOf(bundle.flat(), best),
  );
  const stepFor = newtonAt(deals.flat(), best);
  const drawUnseen = unseenLuck(deals, best, random);
  return range(RESAMPLES).map(() => {
    const drawn = gradients.map(() => random.pick(gradients));
    const total = drawUnseen();
    for (const gradient of drawn)
      for (let index = 0; index < total.length; index++) (total[index] as number) += gradient[index] as number;
    return stepFor(total, () => 0).map((step, index) => step + (best[index] as number));
  });
}
