import { setTimeout as sleep } from 'node:timers/promises';
import { RunStopped } from '../lib/errors.js';
import { count, money } from '../lib/figures.js';
import { readEntries } from '../lib/lines.js';
import { cancelRun, isLive, readRun, readRuns, requireRun, type StoredRun } from '../runs/history.js';
import { ownerOf } from '../runs/sweep-runs.js';
import { NOTHING } from '../stage/budget.js';
import { readSpending } from '../stage/ledger.js';
import { isNews, type LogEntry } from '../stage/log.js';
import { ledgerFile, logFile } from '../stage/run-files.js';
import { labelOf } from '../store/names.js';
import { Workspace } from '../store/workspace.js';
import { labelColumns, withTags } from './catalogue.js';
import { type Options, print } from './options.js';
import { describeEntry, followLog, printable } from './progress.js';
import { summarise } from './summaries.js';
import { tableOf } from './tables.js';

const LOG_LINES_SHOWN = 40;

const outline = (workspace: Workspace, { id, workflow, status, started_at, config, limits, sweep }: StoredRun) => ({
  run_id: id,
  ...labelOf(workspace, id),
  workflow,
  status,
  started_at,
  seed: config.seed,
  limits,
  sweep,
  spent: readSpending(ledgerFile(workspace, ownerOf({ id, sweep }))),
});

export async function listRuns(options: Options): Promise<void> {
  const workspace = Workspace.open(options.workspace);
  const runs = withTags(
    [
      ...readRuns(workspace)
        .filter(({ sweep }) => !sweep)
        .map((run) => outline(workspace, run)),
      ...(await untakenRuns()).map((run) => ({ ...run, tags: [], status: 'queued', spent: { calls: 0, ...NOTHING } })),
    ],
    options,
  );
  const listing = tableOf(runs, {
    run: (run) => run.run_id,
    ...labelColumns(runs),
    status: (run) => run.status,
    started: (run) => `${run.started_at.slice(0, 19)}Z`,
    calls: (run) => count(run.spent.calls),
    tokens: (run) => count(run.spent.tokens),
    cost: (run) => money(run.spent.dollars),
  });
  print(options, runs, () => (runs.length > 0 ? listing : `${workspace.root} has no runs.`));
}

export function showRun(given: string, options: Options): void {
  const workspace = Workspace.open(options.workspace);
  const run = requireRun(workspace, given);
  const { id, outcome, config, args } = run;
  const about = outline(workspace, run);
  const entries = readEntries<LogEntry>(logFile(workspace, id)).filter(isNews);
  const log = entries.filter((entry) => entry.level !== 'progress' || (!outcome && entry === entries.at(-1)));
  print(options, { ...about, ...outcome, args, config, log }, () => {
    const { spent, limits } = about;
    const outOf = (limit: number | undefined, show = count): string =>
      limit === undefined ? '' : ` of ${show(limit)}`;
    const lines = [
      `${id}: ${run.status}. Started ${run.started_at}, with seed ${config.seed}.`,
      `${run.sweep ? 'Its sweep has spent' : 'Spent'} ${count(spent.calls)}${outOf(limits.max_calls)} calls, ${count(spent.tokens)}${outOf(limits.max_total_tokens)} tokens and ${money(spent.dollars)}${outOf(limits.max_cost, money)}.`,
      ...(log.length > LOG_LINES_SHOWN
        ? [`(The ${log.length - LOG_LINES_SHOWN} earlier lines are in ${logFile(workspace, id)}.)`]
        : []),
      ...log.slice(-LOG_LINES_SHOWN).map(describeEntry),
    ];
    const ending = outcome && ('error' in outcome ? outcome.error : summarise(run.workflow, outcome.result));
    return printable([...lines, ending].filter(Boolean).join('\n'));
  });
}

/** Only watches: Ctrl-C leaves the run going. */
export async function followRun(given: string, options: Options): Promise<void> {
  const workspace = Workspace.open(options.workspace);
  let run = requireRun(workspace, given);
  const { id } = run;
  {
    using _log = followLog(logFile(workspace, id), { fromStart: true });
    for (; isLive(run.status); run = requireRun(workspace, id)) await sleep(250);
  }
  const { outcome, workflow, status } = run;
  if (outcome?.status !== 'finished')
    throw new RunStopped(
      `Run ${id} is ${status}. ${outcome?.error ?? 'Nothing is working on it: makto resume carries it on.'}`,
    );
  print(options, outcome.result, () => summarise(workflow, outcome.result));
}

export async function cancel(given: string, options: Options): Promise<void> {
  const workspace = Workspace.open(options.workspace);
  if (!readRun(workspace, given) && (await untakenRuns()).some(({ run_id }) => run_id === given)) {
    await (await import('../temporal/untaken.js')).withdraw(given);
    return print(options, { run_id: given, status: 'cancelled' }, () => `${given} is cancelled. It had not begun.`);
  }
  const id = cancelRun(workspace, given);
  const message = `${id} is cancelled, and its finished work is kept. To go on with it: makto resume ${id}`;
  print(options, { run_id: id, status: 'cancelled' }, () => message);
}

const untakenRuns = async () => (await import('../temporal/untaken.js')).untakenRuns();
