import type * as workflows from '../../workflows/index.js';
import { studyFigures, tournamentFigures } from '../evaluation/tables.js';
import type { WorkflowName } from '../runs/request.js';
import { comparisonTable, evaluationTable, generationsTable, offlineTable } from './comparisons.js';
import { taskTables } from './episodes.js';
import { figuresText, table } from './tables.js';

type ResultOf<Workflow extends WorkflowName> = Awaited<ReturnType<(typeof workflows)[Workflow]>>;

const SUMMARIES: { [Workflow in WorkflowName]: (result: ResultOf<Workflow>) => string } = {
  makto: (result) => {
    const league =
      'generations' in result &&
      'champion' in result &&
      `${generationsTable(result.generations)}\nThe champion is ${result.champion}.`;
    const offline = 'offline' in result && result.offline && offlineTable(result.offline);
    const tables = [league, ...result.evaluations.map(evaluationTable), offline];
    return `\n${tables.filter(Boolean).join('\n\n')}`;
  },
  sweep: ({ run_id, comparison }) =>
    `\n${comparisonTable(comparison, comparison.findings)}\nFor every metric, or for files: makto compare ${run_id}`,
  importGames: ({ batch }) => batch,
  battle: ({ batch }) => batch,
  extract: ({ rules }) =>
    table(
      ['rule', 'label', 'turns', 'reason'],
      rules.map(({ rule, good, count, reason }) => [rule, good ? 'good' : 'bad', count, reason]),
    ),
  verify: ({ verifier }) => verifier,
  dataset: ({ dataset }) => dataset,
  extraction: ({ dataset, model }) => model ?? dataset,
  train: ({ model }) => model,
  evaluate: evaluationTable,
  evaluateTasks: taskTables,
  tournament: (result) => figuresText(tournamentFigures(result)),
  study: (result) => `\n${figuresText(studyFigures(result))}`,
  testOffline: offlineTable,
};

/** What a finished run prints on stdout: its table, or the id that a later command takes. */
export const summarise = (workflow: WorkflowName, result: unknown): string => SUMMARIES[workflow](result as never);
