// Workflows run this too, so it imports nothing but types.

import type { Config } from '../config/schema.js';
import type { PlayObjective } from '../datasets/settings.js';
import type { ObjectiveName } from '../training/settings.js';
import type { Run, WorkflowName } from './request.js';

/** As a run's log and its page name it. Training is named after its objective. */
export type Stage =
  | 'import'
  | 'demonstrate'
  | `${ObjectiveName} rows`
  | 'battle'
  | 'study'
  | 'label'
  | 'verify'
  | ObjectiveName
  | 'grpo'
  | 'promotion'
  | 'offline'
  | 'evaluate';

const rowsFor = (objective: PlayObjective): Stage[] => ['label', 'verify', `${objective} rows`];

/** The stages that a run with `generations` goes through once for each. */
export const generationOf = (objective: PlayObjective): Stage[] => [
  'battle',
  ...rowsFor(objective),
  objective,
  'promotion',
];

const when = (needed: unknown, ...stages: Stage[]): Stage[] => (needed ? stages : []);

/** Naming a stage's output under `use` skips that stage, and the earlier ones that only served it. */
function pipeline(config: Config): Stage[] {
  // Runs of formats 1 and 2 name no objective.
  const { use, records, demonstrations, kto_dataset, objective = 'kto', grpo, generations, evaluation } = config;
  const sft = !use.sft_model && !grpo?.base;
  const sftRows = sft && !use.sft_dataset;
  const kto = !use.kto_model && !grpo;
  const ktoRows = kto && !use.kto_dataset;
  const ktoSource = ktoRows && !use.batch && kto_dataset.source;
  return [
    ...when((sftRows && records.length > 0) || ktoSource === 'records' || evaluation.offline, 'import'),
    ...when((sftRows && demonstrations) || ktoSource === 'demonstrations', 'demonstrate'),
    ...when(sftRows, 'sft rows'),
    ...when(sft, 'sft'),
    ...when(ktoSource === 'battles', 'battle'),
    ...when(ktoRows, ...rowsFor(objective)),
    ...when(kto, objective),
    ...when(generations, 'promotion'),
    ...when(grpo && !use.grpo_model, 'grpo'),
    ...when(evaluation.offline, 'offline'),
    'evaluate',
  ];
}

const PLANS: { [Workflow in WorkflowName]: (run: Run<Workflow>) => Stage[] } = {
  makto: ({ config }) => pipeline(config),
  sweep: () => [],
  importGames: () => ['import'],
  battle: () => ['battle'],
  study: () => ['study'],
  extract: () => ['label'],
  verify: () => ['label', 'verify'],
  dataset: ({ args }) => (args.objective === 'sft' ? ['sft rows'] : rowsFor(args.objective)),
  extraction: ({ config: { objective }, args }) => [...rowsFor(objective), ...when(args.train_after, objective)],
  train: ({ args }) => [args.objective],
  evaluate: () => ['evaluate'],
  evaluateTasks: () => ['evaluate'],
  tournament: () => ['evaluate'],
  testOffline: ({ args }) => [...when(args.records, 'import'), 'offline'],
};

/** A run's stages, in order. The workflows follow this, and the dry run, the preflight and the page read it. */
export const planOf = (run: Run): Stage[] => PLANS[run.workflow](run as never);
