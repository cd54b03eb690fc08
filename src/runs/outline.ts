import type { Evaluation } from '../evaluation/evaluate.js';
import type { TaskEvaluation } from '../evaluation/report.js';
import type { Tournament } from '../evaluation/tournament.js';
import { counted, percent } from '../lib/figures.js';
import { shellWord } from '../lib/shell.js';
import { readSpending } from '../stage/ledger.js';
import { ledgerFile } from '../stage/run-files.js';
import { labelOf } from '../store/names.js';
import type { Workspace } from '../store/workspace.js';
import { errorOf, type StoredRun } from './history.js';
import type { Run } from './request.js';
import { ownerOf } from './sweep-runs.js';

/** A run, as every list shows it. */
export function outlineOf(workspace: Workspace, run: StoredRun) {
  const { id, workflow, status, started_at, config, config_name, limits, sweep } = run;
  return {
    run_id: id,
    ...labelOf(workspace, id),
    workflow,
    config_name: config_name ?? config.game.name,
    status,
    headline: headlineOf(run),
    started_at,
    seed: config.seed,
    limits,
    sweep,
    spent: readSpending(ledgerFile(workspace, ownerOf(run))),
  };
}

/** The fields of any workflow's result that say most about it. */
interface Result extends Partial<Evaluation & TaskEvaluation & Tournament> {
  evaluations?: Evaluation[];
  winners?: Record<string, number>;
  comparison?: { variants: unknown[] };
  model?: string;
  dataset?: string;
  verifier?: string;
  added?: number;
}

function headlineOf({ outcome }: StoredRun): string | undefined {
  if (outcome?.status !== 'finished') return undefined;
  const result = outcome.result as Result;
  const { summary, averages, agents, winners, comparison, added } = result;
  const [first] = (result.evaluations?.[0] ?? result).metrics ?? [];
  if (first)
    return `${first.metric.replaceAll('_', ' ')} ${percent(first.value)} against ${percent(first.baseline_value)}`;
  if (summary) return `${percent(summary.overall_success_rate)} of tasks solved`;
  if (averages) return `${agents?.[averages.indexOf(Math.max(...averages))]} leads`;
  if (comparison) return counted(comparison.variants.length, 'variant');
  if (added !== undefined) return `${counted(added, 'game')} added`;
  if (winners)
    return Object.entries(winners)
      .map(([winner, games]) => `${winner} ${games}`)
      .join(', ');
  return result.model ?? result.dataset ?? result.verifier;
}

const BUDGET_FLAG = /--(max-calls|max-total-tokens|max-cost)\b/;

/** The limit that a run stopped at, doubled. It is empty for a run that stopped for another reason. */
export function doubledLimit({ limits }: Pick<Run, 'limits'>, error = ''): Run['limits'] {
  const key = BUDGET_FLAG.exec(error)?.[1]?.replaceAll('-', '_') as keyof Run['limits'] | undefined;
  const limit = key && limits[key];
  return key && limit !== undefined ? { [key]: 2 * limit || 1 } : {};
}

/** It works from any folder, and gets past the budget that the run stopped at. */
export function resumeCommand(workspace: Workspace, run: Run | StoredRun, error = errorOf(run as StoredRun)): string {
  const budget = Object.entries(doubledLimit(run, error)).map(
    ([key, limit]) => ` --${key.replaceAll('_', '-')} ${limit}`,
  );
  return `makto resume ${ownerOf(run)} --workspace ${shellWord(workspace.root)}${budget.join('')}`;
}
