import { groupBy, mapValues } from 'es-toolkit';
import type { Evaluation } from '../../evaluation/evaluate.js';
import type { Report } from '../../evaluation/report.js';
import { dealScoresPart } from '../../evaluation/report.js';
import { readEntries } from '../../lib/lines.js';
import { type Cost, totalCost } from '../../stage/budget.js';
import type { LogEntry } from '../../stage/log.js';
import { logFile } from '../../stage/run-files.js';
import type { Row } from '../../store/tables.js';
import type { Workspace } from '../../store/workspace.js';
import type { StoredRun } from '../history.js';
import type { DealCounts, Measured } from './statistics.js';

/** One metric of one of a run's evaluations. */
export interface Result extends Measured {
  /** Who played whom, in words that are the same for every run. */
  test: string;
  metric: string;
  better: Row<'evaluations'>['better'];
  /** Who that opponent was in this run. */
  opponent: string | undefined;
  deals: DealCounts;
}

/** What of a workflow's result is read here. An evaluation's own result is a report. */
interface Outputs {
  sft_model?: string;
  kto_model?: string;
  online?: { learners: { model: string }[] };
  grpo_model?: string;
  evaluations?: Evaluation[];
  offline?: Report;
}

type Test = Report & Partial<Evaluation>;

/** Models have other ids in each run, so a test names them by the part that they play. */
function titleOf({ workflow, outcome }: StoredRun, test: Test): string {
  const outputs = (outcome as { result: Outputs }).result;
  const { candidate, baseline, opponent, side } = test.matchup ?? { ...test, side: undefined };
  const learners = outputs.online?.learners.map(({ model }) => model) ?? [];
  const trained = ['kto', 'grpo', outputs.kto_model, outputs.grpo_model, ...learners];
  const partOf = (agent: string): string => {
    if (trained.includes(agent)) return 'trained';
    if (agent === outputs.sft_model) return 'sft';
    return workflow === 'makto' && /^(kto|dpo|rft)-[0-9a-f]{16}$/.test(agent) ? 'its parent' : agent;
  };
  const who = workflow === 'makto' ? partOf(candidate) : 'candidate';
  if (test.pairs === undefined) return `${who} on human games`;
  return `${who}${side ? ` as the ${side}` : ''} against ${partOf(opponent ?? baseline)}`;
}

/** Empty unless the run finished, and evaluated something. */
export function testsOf({ outcome }: StoredRun): Test[] {
  if (outcome?.status !== 'finished') return [];
  const outputs = outcome.result as Outputs;
  return 'metrics' in outputs
    ? [outputs as Test]
    : [...(outputs.evaluations ?? []), ...(outputs.offline ? [outputs.offline] : [])];
}

export async function resultsOf(workspace: Workspace, run: StoredRun): Promise<Result[]> {
  const results: Result[] = [];
  for (const test of testsOf(run)) {
    const { pairs = 1, failed = 0, mostly_fallbacks = 0 } = test.pairs === undefined ? {} : test;
    const deals = await dealCountsOf(workspace, test);
    for (const { metric, better = null, value, value_low, value_high } of test.metrics) {
      if (value === null || value_low === null || value_high === null) continue;
      results.push({
        test: titleOf(run, test),
        metric,
        better,
        opponent: test.pairs === undefined ? undefined : (test.opponent ?? test.baseline),
        value,
        below: value - value_low,
        above: value_high - value,
        gaps: (failed + mostly_fallbacks) / (pairs + failed + mostly_fallbacks),
        sameDeals: test.pairs === undefined,
        deals: deals[metric] ?? new Map(),
      });
    }
  }
  return results;
}

async function dealCountsOf(workspace: Workspace, { batch, candidate }: Report): Promise<Record<string, DealCounts>> {
  const rows = await workspace
    .within({ deal_scores: [dealScoresPart(batch, candidate)] })
    .query<Row<'deal_scores'>>('FROM deal_scores WHERE batch_id = $batch AND candidate = $candidate ORDER BY seed', {
      batch,
      candidate,
    });
  return mapValues(
    groupBy(rows, ({ metric }) => metric),
    (deals): DealCounts => new Map(deals.map(({ seed, hits, chances }) => [seed, [hits, chances]])),
  );
}

/** What a run would have cost with none of its work stored. Undefined for a run from before format 3. */
export function costOfRun(workspace: Workspace, { id }: StoredRun): Cost | undefined {
  const entries = readEntries<LogEntry>(logFile(workspace, id)).filter((entry) => entry.level === 'cost');
  // A resumed run has logged its earlier outputs twice.
  return entries.length > 0
    ? totalCost([...new Map(entries.map((entry) => [entry.output, entry])).values()])
    : undefined;
}
