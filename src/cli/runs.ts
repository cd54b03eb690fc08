import { setTimeout as sleep } from 'node:timers/promises';
import { RunStopped } from '../lib/errors.js';
import { count, money } from '../lib/figures.js';
import { readEntries } from '../lib/lines.js';
import { cancelRun, isLive, readRun, readRuns, requireRun } from '../runs/history.js';
import { outlineOf, resumeCommand } from '../runs/outline.js';
import { costText, spendingNotes } from '../runs/wording.js';
import { readSpending } from '../stage/ledger.js';
import { isNews, type LogEntry } from '../stage/log.js';
import { ledgerFile, logFile } from '../stage/run-files.js';
import { Workspace } from '../store/workspace.js';
import { labelColumns, withTags } from './catalogue.js';
import { type Options, print } from './options.js';
import { describeEntry, followLog, printable } from './progress.js';
import { summarise } from './summaries.js';
import { tableOf } from './tables.js';

const LOG_LINES_SHOWN = 40;
const UNTAKEN = { tags: [], status: 'queued', config_name: '', headline: undefined };

export async function listRuns(options: Options): Promise<void> {
  const workspace = Workspace.open(options.workspace);
  const runs = withTags(
    [
      ...readRuns(workspace)
        .filter(({ sweep }) => !sweep)
        .map((run) => outlineOf(workspace, run)),
      ...(await untakenRuns()).map((run) => ({
        ...run,
        ...UNTAKEN,
        spent: readSpending(ledgerFile(workspace, run.run_id)),
      })),
    ],
    options,
  );
  const listing = tableOf(runs, {
    run: (run) => run.run_id,
    ...labelColumns(runs),
    config: (run) => run.config_name,
    status: (run) => run.status,
    started: (run) => `${run.started_at.slice(0, 19)}Z`,
    calls: (run) => count(run.spent.calls),
    tokens: (run) => count(run.spent.tokens),
    cost: (run) => costText(run.spent),
    result: (run) => run.headline ?? '',
  });
  print(options, runs, () => (runs.length > 0 ? listing : `${workspace.root} has no runs.`));
}

export function showRun(given: string, options: Options): void {
  const workspace = Workspace.open(options.workspace);
  const run = requireRun(workspace, given);
  const { id, outcome, config, args } = run;
  const about = outlineOf(workspace, run);
  const entries = readEntries<LogEntry>(logFile(workspace, id)).filter(isNews);
  const log = entries.filter((entry) => entry.level !== 'progress' || (!outcome && entry === entries.at(-1)));
  print(options, { ...about, ...outcome, args, config, log }, () => {
    const { spent, limits } = about;
    const outOf = (limit: number | undefined, show = count): string =>
      limit === undefined ? '' : ` of ${show(limit)}`;
    const lines = [
      `${id}: ${run.status}. Started ${run.started_at}, with seed ${config.seed}.`,
      `${run.sweep ? 'Its sweep has spent' : 'Spent'} ${count(spent.calls)}${outOf(limits.max_calls)} calls, ${count(spent.tokens)}${outOf(limits.max_total_tokens)} tokens and ${costText(spent)}${outOf(limits.max_cost, money)}.`,
      ...(isLive(run.status) ? [] : spendingNotes(spent)),
      ...(log.length > LOG_LINES_SHOWN
        ? [`(The ${log.length - LOG_LINES_SHOWN} earlier lines are in ${logFile(workspace, id)}.)`]
        : []),
      ...log.slice(-LOG_LINES_SHOWN).map(describeEntry),
    ];
    const ending = outcome && ('error' in outcome ? outcome.error : summarise(run.workflow, outcome.result));
    const advice = !isLive(run.status) && run.status !== 'finished' && `To go on: ${resumeCommand(workspace, run)}`;
    return printable([...lines, ending, advice].filter(Boolean).join('\n'));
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
  const message = `${id} is cancelled, and its finished work is kept. To go on with it: ${resumeCommand(workspace, requireRun(workspace, id))}`;
  print(options, { run_id: id, status: 'cancelled' }, () => message);
}

const untakenRuns = async () => (await import('../temporal/untaken.js')).untakenRuns();
