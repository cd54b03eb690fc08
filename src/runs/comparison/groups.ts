import { groupBy, isEqual, mapKeys, omit, uniq } from 'es-toolkit';
import { dotted, spelt } from '../../config/sweep.js';
import { InputError } from '../../lib/errors.js';
import { labelOf } from '../../store/names.js';
import type { Workspace } from '../../store/workspace.js';
import { readRun, requireRun, type StoredRun } from '../history.js';
import { isSweep, runsOf } from '../sweep-runs.js';
import { testsOf } from './results.js';

/** The runs that have the same settings but for their seed. */
export interface Group {
  name: string;
  /** Those that differ between the groups, as one would type them. */
  settings: Record<string, string>;
  /** One for each seed. */
  runs: StoredRun[];
  /** Those whose result differs from that of a later run on the same seed. */
  superseded: StoredRun[];
}

/** Sections that have no bearing on a result. */
const BESIDE_THE_POINT = ['seed', 'sweep', 'task_queues', 'trackers'] as const;

const settingsOf = ({ config, args, own_code = {} }: StoredRun): Record<string, unknown> => ({
  ...dotted({ ...omit(config, BESIDE_THE_POINT), ...args }),
  ...mapKeys(own_code, (_, key) => `${key} (content)`),
});

/** A sweep stands for those of its runs that have started. */
function runsNamed(workspace: Workspace, id: string): StoredRun[] {
  const run = requireRun(workspace, id);
  return isSweep(run) ? runsOf(run).flatMap((part) => readRun(workspace, part.id) ?? []) : [run];
}

/** Of runs with the same settings and seed, the last that finished counts. */
function onePerSeed(runs: StoredRun[]): StoredRun[] {
  return Object.values(groupBy(runs, ({ config }) => config.seed)).map(
    (same) => same.findLast(({ status }) => status === 'finished') ?? (same.at(-1) as StoredRun),
  );
}

const gamesTested = (run: StoredRun): string =>
  testsOf(run)
    .map(({ batch }) => batch)
    .join();

export function groupRuns(workspace: Workspace, ids: string[]): Group[] {
  const alike: { all: Record<string, unknown>; runs: StoredRun[] }[] = [];
  for (const run of ids.flatMap((id) => runsNamed(workspace, id))) {
    if (!['makto', 'evaluate', 'testOffline'].includes(run.workflow))
      throw new InputError(`${run.id} compared no two agents: name sweeps, pipelines or evaluations`);
    const all = settingsOf(run);
    const group = alike.find((other) => isEqual(other.all, all));
    if (group) group.runs.push(run);
    else alike.push({ all, runs: [run] });
  }
  const differing = uniq(alike.flatMap(({ all }) => Object.keys(all))).filter(
    (key) => uniq(alike.map(({ all }) => spelt(all[key]))).length > 1,
  );
  const groups = alike.map(({ all, runs }) => {
    const counted = onePerSeed(runs);
    const [{ id, sweep }] = counted as [StoredRun];
    const tested = counted.map(gamesTested);
    const superseded = runs.filter((run) => run.status === 'finished' && !tested.includes(gamesTested(run)));
    const settings = Object.fromEntries(differing.map((key) => [key, spelt(all[key])]));
    return { name: sweep?.variant ?? labelOf(workspace, id).name ?? id, settings, runs: counted, superseded };
  });
  // Two sweeps may have given one name to different settings.
  const isShared = (name: string): boolean => groups.filter((group) => group.name === name).length > 1;
  return groups.map((group, index) =>
    isShared(group.name) ? { ...group, name: `${group.name} (${index + 1})` } : group,
  );
}
