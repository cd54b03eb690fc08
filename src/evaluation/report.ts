import { digest } from '../lib/digest.js';
import type { Comparison } from '../lib/intervals.js';
import type { StageContext } from '../stage/context.js';
import type { Row } from '../store/tables.js';
import type { EpisodeCurve } from './episodes.js';

/** Two agents compared on a batch of games. */
export interface Report {
  candidate: string;
  baseline: string;
  /** Whom both agents played, if not each other. */
  opponent?: string;
  /** The only side that they were compared on. */
  side?: string;
  batch: string;
  metrics: ({ metric: string; better?: Row<'evaluations'>['better'] } & Comparison)[];
}

export interface OfflineTest extends Report {
  games: number;
  ballots: number;
}

export interface TaskSummary {
  overall_success_rate: number;
  total_tasks: number;
  total_correct: number;
  /** Further trajectories, which failed or were played mostly by fallback moves. */
  no_result: number;
  /** The overall rate, had those all been lost, and had they all been won. */
  success_rate_bounds: [number, number];
  per_task: Record<string, Record<string, number>>;
}

export interface TaskEvaluation {
  candidate: string;
  batch: string;
  /** The folder with `results.json` and the transcripts. */
  results: string;
  failed: number;
  summary: TaskSummary;
  by_episode: EpisodeCurve[];
}

export async function storeReport({ workspace, runId, report: log }: StageContext, report: Report): Promise<void> {
  const { candidate, baseline, batch, metrics } = report;
  const manifest = { run_id: runId, candidate, baseline, batch_id: batch, evaluated_at: new Date().toISOString() };
  const evaluations = metrics.map((metric, position) => ({
    ...manifest,
    ...metric,
    better: metric.better ?? null,
    opponent: report.opponent ?? null,
    side: report.side ?? null,
    position,
  }));
  const id = digest(runId, candidate, baseline, batch);
  await workspace.publish('evaluations', id, { rows: { evaluations }, manifest });
  const figures = metrics.flatMap(({ metric, value, value_low, value_high }) => [
    [metric, value],
    [`${metric}_low`, value_low],
    [`${metric}_high`, value_high],
  ]);
  log.metrics('evaluation', id, 0, Object.fromEntries(figures));
}

export const dealScoresPart = (batch: string, candidate: string): string => digest(batch, candidate);
