import { existsSync } from 'node:fs';
import { partition, uniq } from 'es-toolkit';
import { InputError, Interrupted, isExpected, RunStopped } from '../lib/errors.js';
import { readRuns, requireRun } from '../runs/history.js';
import { migrated } from '../runs/migration.js';
import { withIds } from '../runs/named-inputs.js';
import { resumeCommand } from '../runs/outline.js';
import { peopleVia } from '../runs/people.js';
import { labelRun } from '../runs/products.js';
import { inputOf, newRunId, parseRequest, type Run, type WorkflowName } from '../runs/request.js';
import { ownerOf } from '../runs/sweep-runs.js';
import { ledgerFile } from '../stage/run-files.js';
import { Workspace } from '../store/workspace.js';
import { execute } from '../temporal/execute.js';
import { given, limitsIn, type Options, print } from './options.js';
import { say } from './progress.js';
import { summarise } from './summaries.js';
import { terminalWatcher } from './terminal.js';
import { checkWording } from './wording-check.js';

/** `flags` are the config settings that the command's own options stand for. */
export function requestFor(
  workflow: WorkflowName,
  options: Options,
  args: object = {},
  flags: object = {},
): Promise<Run> {
  const { config, seed, set } = options;
  const input = { config, seed, set: { ...set, ...given(flags) }, ...limitsIn(options), ...args };
  return withIds(Workspace.open(options.workspace), parseRequest(workflow, input, newRunId(workflow)));
}

export async function startRun(run: Run, options: Options): Promise<void> {
  checkWording(Workspace.open(options.workspace), run, options);
  if (options.dryRun) {
    const { dryRun } = await import('./dry-run.js');
    return dryRun(Workspace.open(options.workspace), run, options);
  }
  const [workspace, { name, tag: tags = [] }] = [Workspace.create(options.workspace), options];
  if (name !== undefined || tags.length > 0) await labelRun(workspace, run, { name, tags });
  const result = await runInTerminal(workspace, run);
  print(options, result, () => summarise(run.workflow, result));
}

export async function resumeRuns(ids: string[], options: Options): Promise<void> {
  const workspace = Workspace.open(options.workspace);
  // A sweep's runs go on through their sweep.
  const named = uniq(ids.map((id) => ownerOf(requireRun(workspace, id)))).map((id) => requireRun(workspace, id));
  const all = readRuns(workspace).filter(({ sweep }) => !sweep);
  const unfinished = ids.length > 0 ? [] : all.filter(({ outcome }) => !outcome || outcome.status === 'stopped');
  // Their people may never come back, and the other runs must not wait for them.
  const [tables, others] = partition(unfinished, (run) => peopleVia(workspace, run) === 'browser');
  const runs = [...named, ...others];
  if (tables.length > 0)
    say(
      `Games with people in a browser go on from the Play page of makto ui, or by name: ${tables.map(({ id }) => id).join(', ')}`,
    );
  else if (runs.length === 0) say(`${workspace.root} has no unfinished run.`);
  const failed = ids.length > 0 ? [] : all.filter(({ outcome }) => outcome?.status === 'failed');
  if (failed.length > 0)
    say(`Runs that failed on their input are tried again only by name: ${failed.map(({ id }) => id).join(', ')}`);

  // A new budget applies only to runs that stopped, so those still running are skipped.
  const unlessLive = ids.length === 0 && Object.keys(limitsIn(options)).length > 0;
  const results: { workflow: WorkflowName; result: unknown }[] = [];
  for (const stored of runs) {
    say(`Resuming ${stored.id}.`);
    try {
      const run = parseRequest(
        stored.workflow,
        { ...inputOf(migrated(workspace, stored)), ...limitsIn(options) },
        stored.id,
      );
      const result = await runInTerminal(Workspace.create(options.workspace), run, { unlessLive });
      if (result) results.push({ workflow: run.workflow, result });
      else say(`${run.id} is still going, and keeps its own budget.`);
    } catch (error) {
      // One run's error must not keep the others from resuming.
      if (!isExpected(error)) throw error;
      say(`Error: ${error.message}`);
      process.exitCode = 1;
    }
  }
  const values = results.map(({ result }) => result);
  print(options, values, () => results.map(({ workflow, result }) => summarise(workflow, result)).join('\n'));
}

async function runInTerminal(workspace: Workspace, run: Run, how?: { unlessLive: boolean }): Promise<unknown> {
  try {
    const result = await execute(workspace, run, terminalWatcher(workspace, run.id), how);
    // Records that were refused, or games that failed, have been reported one by one.
    if ((result as { failed?: number } | undefined)?.failed) process.exitCode = 1;
    return result;
  } catch (error) {
    if (error instanceof RunStopped || error instanceof Interrupted) {
      error.message += `\nFinished work is kept. To go on: ${resumeCommand(workspace, run, error.message)}`;
    } else if (error instanceof InputError && existsSync(ledgerFile(workspace, run.id)) && !peopleVia(workspace, run)) {
      // People would be dealt the roles that they have just seen.
      error.message += `\nFinished work is kept, and a corrected run with --seed ${run.config.seed} reuses what still applies.`;
    }
    throw error;
  }
}
