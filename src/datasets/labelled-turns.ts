import { omit, partition } from 'es-toolkit';
import { chooseTurns, type TurnChoice } from '../labels/chosen-turns.js';
import { ruleSetOf, speechChecksOf } from '../labels/context.js';
import { type Overrule, overrulesIn } from '../labels/overrules.js';
import { NO_VERIFIER } from '../labels/verdict.js';
import { countOutcomes, resolveVerifier } from '../labels/verify.js';
import { counted } from '../lib/figures.js';
import { recordNames } from '../store/records.js';
import type { GameFilter } from '../store/selection.js';
import { type Dataset, type DatasetKind, type DatasetRow, describeLeftOut, describeOverrules } from './dataset.js';
import { mixedRows } from './foreign-rows.js';
import type { DatasetContext } from './settings.js';

/** The names under which labels and verdicts were stored, perhaps by a worker with another environment. */
export interface EarlierStages {
  variant?: string;
  verifier?: string;
}

/** What every dataset that is made of labelled turns starts from. */
export interface LabelledTurns {
  choice: TurnChoice;
  verifier: string;
  overrules: Overrule[];
  /** Those on the turns of other agents. */
  unused: Overrule[];
  mixed: DatasetRow[];
  inputs: Dataset['inputs'];
  /** All that decides the rows. */
  identity: unknown[];
}

export async function labelledTurns(
  context: DatasetContext,
  filter: GameFilter,
  earlier: EarlierStages,
  kind: DatasetKind,
): Promise<LabelledTurns> {
  const { workspace, config } = context;
  const { seed, kto_dataset: settings, verification } = config;
  const choice = await chooseTurns(context, filter, earlier.variant);
  const checks = speechChecksOf(config);
  const verifier = checks ? (earlier.verifier ?? (await resolveVerifier(context, checks)).verifier) : NO_VERIFIER;
  // A judge may give a verdict later that it could not give now.
  const { unverified } =
    verification.judge && verifier !== NO_VERIFIER ? await countOutcomes(context, choice, verifier) : {};
  const nameOf = await recordNames(workspace);
  const mixed = await mixedRows(settings.mix, kind, settings.held_out, seed);
  const [overrules, unused] = partition(
    await overrulesIn(workspace, choice.games),
    ({ agent }) => choice.agents.length === 0 || choice.agents.includes(agent),
  );
  const inputs = {
    ...settings,
    agents: choice.agents,
    rules: choice.rule_set,
    rules_version: ruleSetOf(config).version,
    variant: choice.variant,
    verifier,
    reject_on: verification.reject_on,
    seed,
  };
  const identity = [
    omit(inputs, ['mix']),
    choice.games.map((game) => (nameOf(game) === game ? game : [game, nameOf(game)])),
    mixed.map(({ row_id }) => row_id),
    overrules.map(({ game_id, turn, label }) => [game_id, turn, label]),
    ...(unverified ? [unverified] : []),
  ];
  return {
    choice,
    verifier,
    overrules,
    unused,
    mixed,
    identity,
    inputs: { ...inputs, ...filter, games: choice.games.length },
  };
}

/** Resampling and shuffling work on good and bad labels, which only KTO's rows have. */
export const withoutResampling = (context: DatasetContext): DatasetContext => ({
  ...context,
  config: { ...context.config, kto_dataset: { ...context.config.kto_dataset, balance: 'none', shuffle_labels: false } },
});

export function reportDataset(
  { report }: DatasetContext,
  dataset: Dataset,
  { overrules, unused }: LabelledTurns,
): void {
  report.note(
    `${dataset.train_rows} training rows and ${dataset.held_out_rows} held out: ${dataset.dataset}.${describeLeftOut(dataset.left_out)}`,
  );
  if (overrules.length > 0) report.note(describeOverrules(dataset));
  if (unused.length > 0)
    report.warn(
      `It leaves aside ${counted(unused.length, 'overrule')} on the turns of agents outside kto_dataset.agents.`,
    );
}
