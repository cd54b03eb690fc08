import { clamp, compact, groupBy, mapValues, uniq, uniqBy } from 'es-toolkit';
import { isRemote } from '../../agents/spec.js';
import { InputError } from '../../lib/errors.js';
import { type Cost, totalCost } from '../../stage/budget.js';
import { readSpending } from '../../stage/ledger.js';
import { ledgerFile } from '../../stage/run-files.js';
import { idOf } from '../../store/names.js';
import type { Workspace } from '../../store/workspace.js';
import { errorOf, requireRun, type StoredRun } from '../history.js';
import { isSweep, ownerOf } from '../sweep-runs.js';
import { type Group, groupRuns } from './groups.js';
import { costOfRun, type Result, resultsOf } from './results.js';
import { correlationOf, difference, type Margins, overSeeds, pairedDifference } from './statistics.js';

type ComparedVariant = Pick<Group, 'name' | 'settings'> & {
  /** Its runs that finished. */
  runs: string[];
  /** Of one run by itself, on average. */
  cost: Cost | null;
  /** Whether the cost leaves out calls to an agent with no price. */
  unpriced?: boolean;
};

/** One metric of one variant. The difference is from the baseline variant. */
export interface ComparedMetric extends Pick<Result, 'test' | 'metric' | 'better'> {
  variant: string;
  seeds: number[];
  /** One for each of the seeds. */
  values: number[];
  value: number;
  value_low: number;
  value_high: number;
  difference: number | null;
  diff_low: number | null;
  diff_high: number | null;
}

export interface RunComparison {
  baseline: string;
  variants: ComparedVariant[];
  metrics: ComparedMetric[];
  /** What a reader must know so as not to misread it. */
  caveats: string[];
}

type Seeded = Result & { seed: number; variant: string };

/** Compares the runs of some sweeps, or any runs that evaluated something, with the runs of one variant. */
export async function compareRuns(workspace: Workspace, ids: string[], chosen?: string): Promise<RunComparison> {
  const groups = groupRuns(workspace, ids);
  const results: Seeded[] = [];
  for (const { name, runs } of groups)
    for (const run of runs)
      for (const result of uniqBy(await resultsOf(workspace, run), keyOf))
        results.push({ ...result, seed: run.config.seed, variant: name });
  const baseline = baselineOf(workspace, ids, groups, chosen);
  const byMetric = Object.values(groupBy(results, keyOf));
  return {
    baseline,
    variants: groups.map((group) => describe(workspace, group)),
    metrics: byMetric.flatMap((same) => compareMetric(same, baseline)),
    caveats: uniq([
      ...groups.flatMap(unfinishedIn),
      ...groups.flatMap(({ superseded }) =>
        superseded.map(
          ({ id }) => `${id} is left out, though its result differs: a later run has the same settings and seed.`,
        ),
      ),
      ...byMetric.flatMap((same) => caveatsOn(same, groups, baseline)),
    ]),
  };
}

const keyOf = ({ test, metric }: Result): string => `${test}\n${metric}`;

function baselineOf(workspace: Workspace, ids: string[], groups: Group[], chosen: string | undefined): string {
  const first = requireRun(workspace, ids[0] as string);
  if (chosen === undefined) {
    const own = isSweep(first) ? first.args.baseline : undefined;
    const group = groups.find(({ runs }) => own && runs.some(({ sweep }) => sweep?.variant === own));
    return group?.name ?? own ?? (groups[0] as Group).name;
  }
  const group = groups.find(
    ({ name, runs }) => name === chosen || runs.some(({ id }) => id === idOf(workspace, chosen, 'run')),
  );
  if (!group)
    throw new InputError(
      `--baseline: there is no variant "${chosen}"; choose from ${groups.map(({ name }) => `"${name}"`).join(', ')}`,
    );
  return group.name;
}

/** A sweep's runs share a ledger. */
const callsUnpriced = (workspace: Workspace, run: StoredRun): boolean =>
  Object.values(run.config.agents).some((spec) => isRemote(spec) && !spec.price) &&
  readSpending(ledgerFile(workspace, ownerOf(run))).unpriced_calls > 0;

function describe(workspace: Workspace, { name, settings, runs }: Group): ComparedVariant {
  const finished = runs.filter(({ status }) => status === 'finished');
  const costs = compact(finished.map((run) => costOfRun(workspace, run)));
  const cost = costs.length > 0 ? mapValues(totalCost(costs), (total) => total / costs.length) : null;
  return {
    name,
    settings,
    runs: finished.map(({ id }) => id),
    cost,
    unpriced: finished.some((run) => callsUnpriced(workspace, run)),
  };
}

function compareMetric(results: Seeded[], baseline: string): ComparedMetric[] {
  const variants = uniq(results.map(({ variant }) => variant));
  const seedsOf = (name: string): Seeded[] => results.filter(({ variant }) => variant === name);
  return variants.map((variant) => {
    const own = seedsOf(variant);
    const { test, metric, better } = own[0] as Seeded;
    const { value, below, above } = overSeeds(own);
    const gap = variant === baseline ? undefined : differenceOf(own, seedsOf(baseline), variants.length - 1);
    return {
      test,
      metric,
      better,
      variant,
      seeds: own.map(({ seed }) => seed),
      values: own.map(({ value }) => value),
      value,
      value_low: Math.max(0, value - below),
      value_high: Math.min(1, value + above),
      difference: gap?.value ?? null,
      diff_low: gap ? clamp(gap.value - gap.below, -1, 1) : null,
      diff_high: gap ? clamp(gap.value + gap.above, -1, 1) : null,
    };
  });
}

/** Seed by seed, unless the two share too few seeds to show what training's luck does. */
function differenceOf(own: Seeded[], baseline: Seeded[], comparisons: number): Margins | undefined {
  if (baseline.length === 0) return undefined;
  const paired = own.flatMap((one) => {
    const other = baseline.find(({ seed }) => seed === one.seed);
    return other ? [pairedDifference(one, other, correlationOf(one.deals, other.deals))] : [];
  });
  return paired.length >= Math.min(2, Math.max(own.length, baseline.length))
    ? overSeeds(paired, comparisons)
    : difference(overSeeds(own, comparisons), overSeeds(baseline, comparisons));
}

const unfinishedIn = ({ name, runs }: Group): string[] =>
  runs
    .filter(({ status }) => status !== 'finished')
    .map((run) => {
      const cause = errorOf(run)?.split('\n')[0];
      return `"${name}" on seed ${run.config.seed} is left out (${run.status})${cause ? `: ${cause}` : '.'}`;
    });

function caveatsOn(results: Seeded[], groups: Group[], baseline: string): string[] {
  const [{ test, metric }] = results as [Seeded];
  if (metric !== 'win_rate') return [];
  const meetOthers = Object.values(groupBy(results, ({ seed }) => seed)).some(
    (same) => uniq(same.map(({ opponent }) => opponent)).length > 1,
  );
  const counts = groups.map(({ name, runs }) => ({
    name,
    tested: results.filter(({ variant }) => variant === name).length,
    finished: runs.filter(({ status }) => status === 'finished').length,
  }));
  const seedsOf = (name: string): number[] => results.filter(({ variant }) => variant === name).map(({ seed }) => seed);
  const partlyPaired = groups.flatMap(({ name }) => {
    const [own, theirs] = [seedsOf(name), seedsOf(baseline)];
    const shared = own.filter((seed) => theirs.includes(seed));
    const isPartial = shared.length >= 2 && shared.length < Math.max(own.length, theirs.length);
    return isPartial
      ? [`The differences of "${name}" are on seeds ${shared.join(', ')}, which the baseline has too.`]
      : [];
  });
  return compact([
    ...partlyPaired,
    meetOthers &&
      `In "${test}" the variants meet different opponents. To rank them, give evaluation.also one that they share.`,
    counts.some(({ tested }) => tested === 1) &&
      'An interval from one seed covers the luck of the deals, but not of training.',
    ...counts.map(
      ({ name, tested, finished }) =>
        tested > 0 && tested < finished && `Only ${tested} of the ${finished} runs of "${name}" have "${test}".`,
    ),
  ]);
}
