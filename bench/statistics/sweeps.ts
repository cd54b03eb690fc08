import { meanBy, range } from 'es-toolkit';
import { pairsToDetect } from '../../src/evaluation/power.js';
import { Random } from '../../src/games/random.js';
import { type Count, compare, estimate } from '../../src/lib/intervals.js';
import { correlationOf, type Margins, overSeeds, pairedDifference } from '../../src/runs/comparison/statistics.js';

interface Sweep {
  trials: number;
  seeds: number;
  /** Besides the baseline. */
  variants: number;
  deals: number;
  /** The standard deviation of a win rate over trainings. Half its variance is the seed's, and half the variant's. */
  training: number;
  /** How far a deal moves the chance of winning it, for every variant alike. */
  dealLuck?: number;
  /** How much better than the baseline every other variant is. */
  effect?: number;
}

const WIN_RATE = 0.55;

const uniform = (random: Random): number => (random.below(2 ** 30) + 0.5) / 2 ** 30;
const normal = (random: Random): number =>
  Math.sqrt(-2 * Math.log(uniform(random))) * Math.cos(2 * Math.PI * uniform(random));
const covers = ({ value, below, above }: Margins, truth: number): boolean =>
  value - below <= truth && truth <= value + above;

/** How often the intervals of `makto compare` hold the truth, and how often they find an effect. */
export function simulateSweeps({ trials, seeds, variants, deals, training, dealLuck = 0, effect = 0 }: Sweep) {
  const outcomes = range(trials).map((trial) => {
    const random = new Random('sweeps', trial);
    const bySeed = range(seeds).map(() => {
      const [shared, luck] = [normal(random), range(deals).map(() => random.pick([dealLuck, -dealLuck]))];
      return range(variants + 1).map((variant) => {
        const rate = WIN_RATE + (variant > 0 ? effect : 0) + (training * (shared + normal(random))) / Math.SQRT2;
        const counts = luck.map(
          (own): Count => [Number(random.chance(rate + own)) + Number(random.chance(rate + own)), 2],
        );
        const { value, value_low, value_high } = estimate(counts) as Record<
          'value' | 'value_low' | 'value_high',
          number
        >;
        return {
          value,
          below: value - value_low,
          above: value_high - value,
          gaps: 0,
          counts: new Map(counts.entries()),
        };
      });
    });
    type Result = (typeof bySeed)[number][number];
    const baseline = bySeed.map(([first]) => first as Result);
    const differences = range(1, variants + 1).map((variant) => {
      const paired = bySeed.map((results) => {
        const [one, other] = [results[variant], results[0]] as [Result, Result];
        return pairedDifference(one, other, correlationOf(one.counts, other.counts));
      });
      return overSeeds(paired, variants);
    });
    return {
      mean: Number(covers(overSeeds(baseline), WIN_RATE)),
      firstSeed: Number(covers(baseline[0] as Result, WIN_RATE)),
      all: Number(differences.every((difference) => covers(difference, effect))),
      found: meanBy(differences, ({ value, below }) => Number(value - below > 0)),
    };
  });
  return {
    mean_covered: meanBy(outcomes, ({ mean }) => mean),
    all_differences_covered: meanBy(outcomes, ({ all }) => all),
    covered_by_one_run: meanBy(outcomes, ({ firstSeed }) => firstSeed),
    effect_found: meanBy(outcomes, ({ found }) => found),
  };
}

/** How often an evaluation of the size that `--detect` chooses finds that difference, head to head on even sides. */
export function simulateDetection({ trials, difference }: { trials: number; difference: number }): number {
  return meanBy(range(trials), (trial) => {
    const random = new Random('detection', trial);
    const deals = range(pairsToDetect(difference)).map(() => {
      const wins = Number(random.chance(0.5 + difference / 2)) + Number(random.chance(0.5 + difference / 2));
      return { candidate: [wins, 2] as Count, baseline: [2 - wins, 2] as Count };
    });
    return Number((compare(deals).diff_low ?? 0) > 0);
  });
}
