import { mean, sum, sumBy } from 'es-toolkit';

export type ForkResult = 'better' | 'worse' | 'flat';

/** The rewards after the answer that was given, and as many after the others taken together. */
export interface Evidence {
  given: number[];
  others: number[];
}

/** Three rounds all one way happen by chance once in 32 forks, which would use up most of the allowed errors. */
const FEWEST_ROUNDS = 4;
const USUAL_ROUNDS = 16;

/**
 * A sequential test with a boundary for success and one for futility. Undefined means that another round is needed.
 *
 * The statistic is the two-sample score, which does not depend on the scale of the rewards. The boundaries are set so
 * that at most 5% of the forks whose answers are equally good get a label, at any chance of winning or drawing. With more rounds
 * allowed, it follows smaller leads, and asks a little more of them since it looks more often.
 */
export function judgeFork({ given, others }: Evidence, mostRounds: number): ForkResult | undefined {
  const rounds = given.length;
  if (rounds === 0) return undefined;
  const all = [...given, ...others];
  const centre = mean(all);
  const deviation = Math.sqrt(sumBy(all, (reward) => (reward - centre) ** 2) / all.length);
  // For wins and losses at even odds, this is the lead in wins.
  const lead = new Set(all).size > 1 ? (sum(given) - sum(others)) / (2 * deviation) : 0;
  const z = Math.abs(lead) / Math.sqrt(rounds / 2);
  const decisive = 2.45 + 0.2 * Math.log2(Math.max(1, mostRounds / USUAL_ROUNDS));
  if (rounds >= FEWEST_ROUNDS && z >= decisive) return lead > 0 ? 'better' : 'worse';
  const promising = (1.6 * rounds) / Math.sqrt(mostRounds) - 0.5;
  return rounds >= mostRounds || Math.abs(lead) < promising ? 'flat' : undefined;
}

/** The evidence in a stored fork, whose first row is the answer that was given. */
export const evidenceIn = ([given, ...others]: { rewards: number[] }[]): Evidence => ({
  given: given?.rewards ?? [],
  others: others.flatMap(({ rewards }) => rewards),
});
