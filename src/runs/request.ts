import { randomBytes, randomInt } from 'node:crypto';
import { existsSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { z } from 'zod';
import { isRemote } from '../agents/spec.js';
import { loadConfig } from '../config/load.js';
import { anchorModel } from '../config/paths.js';
import { pluginOf, requireHook } from '../config/plugins.js';
import type { Config } from '../config/schema.js';
import { PLAY_OBJECTIVES } from '../datasets/settings.js';
import { Random } from '../games/random.js';
import { InputError } from '../lib/errors.js';
import { validate } from '../lib/validate.js';
import { name } from '../settings/fields.js';
import { type Limits, limitSettings } from '../stage/budget.js';
import { gameFilter } from '../store/selection.js';
import { OBJECTIVE_NAMES } from '../training/settings.js';
import type { Sweep } from './variants.js';
import { resolveSweep, sweepArguments } from './variants.js';

const model = name.transform((reference) => anchorModel(reference, process.cwd()));
const paths = z.array(name.transform((path) => resolve(path))).min(1);
// A dataset's id has neither a dot nor a slash.
const dataset = name.transform((given) => (/[./]/.test(given) || existsSync(given) ? resolve(given) : given));

/** What each workflow takes besides the common fields. */
const ARGUMENTS = {
  makto: z.strictObject({}),
  sweep: sweepArguments,
  importGames: z.strictObject({ paths }),
  battle: z.strictObject({}),
  study: z.strictObject({}),
  extract: gameFilter,
  verify: gameFilter,
  dataset: gameFilter.extend({ objective: z.enum(['sft', ...PLAY_OBJECTIVES]) }),
  extraction: z.strictObject({ train_after: z.int().min(1).optional() }),
  train: z.strictObject({ objective: z.enum(OBJECTIVE_NAMES), dataset, base: model.optional() }),
  evaluate: z.strictObject({ candidate: model, baseline: model, side: name.optional(), opponent: model.optional() }),
  evaluateTasks: z.strictObject({
    candidate: model,
    rollouts: z.int().min(1).max(256).default(1),
    out: name.default('results').transform((path) => resolve(path)),
  }),
  tournament: z.strictObject({ entrants: z.array(model).min(2, 'a tournament needs two agents or more').max(20) }),
  testOffline: gameFilter.extend({ candidate: model, baseline: model.optional(), records: paths.optional() }),
};
export type WorkflowName = keyof typeof ARGUMENTS;

const runId = z
  .string()
  .regex(/^\w[\w.-]*$/)
  .max(200);
const settings = z.record(z.string(), z.unknown());
const common = z.looseObject({
  run_id: runId.optional(),
  config: z
    .union([name, settings], 'expected a file, the name of a shipped config, or the settings themselves')
    .optional(),
  seed: z.unknown().optional(),
  workspace: name.optional(),
  sweep: z.strictObject({ id: runId, variant: name }).optional(),
  schedule: runId.optional(),
  config_name: name.optional(),
  set: settings.default({}),
  ...limitSettings.shape,
});

/** As a `seed`, one that follows from the run's id, so that each firing of a schedule has its own. */
export const FRESH_SEED = 'fresh';

/** A checked request, with nothing left to look up. */
export interface Run<Workflow extends WorkflowName = WorkflowName> {
  id: string;
  workflow: Workflow;
  config: Config;
  args: Workflow extends 'sweep' ? Sweep : z.infer<(typeof ARGUMENTS)[Workflow]>;
  limits: Limits;
  /** Where it belongs, once that is settled. No worker of another workspace, such as a copy, works on it. */
  workspace?: string;
  /** The sweep that it is a part of. */
  sweep?: { id: string; variant: string };
  /** The id of the schedule that fired it. */
  schedule?: string;
  /** The file or shipped config that its settings were read from. */
  config_name?: string;
}

export function newRunId(name: string): string {
  const time = new Date().toISOString().replace(/[-:]|\..*/g, '');
  return `${name}-${time.replace('T', '-')}-${randomBytes(3).toString('hex')}`;
}

/** Checks a workflow's input. A bare string names a config. */
export function parseRequest<Workflow extends WorkflowName>(
  workflow: Workflow,
  input: unknown,
  defaultId: string,
): Run<Workflow> {
  const fields = typeof input === 'string' ? { config: input } : (input ?? {});
  const { max_calls, max_total_tokens, max_cost, ...request } = validate(common, fields, 'input');
  const {
    run_id = defaultId,
    config: given,
    seed,
    set,
    workspace,
    sweep,
    schedule,
    config_name: named,
    ...rest
  } = request;
  const args = validate<unknown>(ARGUMENTS[workflow], rest, 'input') as Run<Workflow>['args'];
  // With no seed these get a random one, so that running them again plays new games, whose deals nobody knows.
  const defaults = workflow === 'battle' || workflow === 'study' ? { seed: randomInt(2 ** 31) } : {};
  const { objective = 'sft' } = workflow === 'dataset' ? (args as Run<'dataset'>['args']) : {};
  const overrides = {
    ...(objective === 'dpo' && { 'labels.rules': 'counterfactual' }),
    ...set,
    ...(objective !== 'sft' && { objective }),
    ...(seed !== undefined && { seed: seed === FRESH_SEED ? new Random(run_id).below(2 ** 31) : seed }),
  };
  const source = given ?? (['makto', 'sweep'].includes(workflow) ? 'quickstart' : {});
  const config_name = typeof source === 'string' ? basename(source) : named;
  const load = (changes = {}): Config => loadConfig(source, { ...overrides, ...changes }, defaults);
  const limits = { max_calls, max_total_tokens, max_cost };
  const run = {
    id: run_id,
    workflow,
    config: load(),
    args,
    workspace,
    limits,
    ...(sweep && { sweep }),
    ...(schedule && { schedule }),
    ...(config_name && { config_name }),
  };
  if (workflow !== 'sweep') return checked(run);
  const loadVariant = (changes: object): Config =>
    checked({ ...run, workflow: 'makto', config: load(changes), args: {} }).config;
  return { ...run, args: resolveSweep(run.config, args as never, loadVariant) as Run<Workflow>['args'] };
}

/** Refuses settings that are sound by themselves, but not for this workflow or this budget. */
export function checked<Checked extends Run>(run: Checked): Checked {
  const { workflow, config, args, limits } = run;
  if (workflow === 'testOffline') requireHook(pluginOf(config.game), 'offlineTest', 'The offline test');
  if (workflow === 'evaluateTasks') requireHook(pluginOf(config.game), 'evaluateTasks', 'Evaluation on tasks');
  if (workflow === 'study' && !config.study)
    throw new InputError('The config has no study section: say who plays in study.people and study.models');
  const makesPairs =
    config.objective === 'dpo' &&
    ((workflow === 'dataset' && (args as Run<'dataset'>['args']).objective === 'dpo') ||
      workflow === 'extraction' ||
      (workflow === 'makto' && !config.grpo));
  if (makesPairs && config.labels.rules !== 'counterfactual')
    throw new InputError("labels.rules: DPO's pairs come from forks: set this to counterfactual, or leave it out");
  if ('train_after' in args && args.train_after && !(config.use.champion ?? config.use.sft_model))
    throw new InputError('--train-after needs a model to train: name it with --model, or in use.sft_model');
  const [unpriced] = Object.entries(config.agents).find(([, spec]) => isRemote(spec) && !spec.price) ?? [];
  if (limits.max_cost !== undefined && unpriced) {
    throw new InputError(
      `--max-cost needs agent "${unpriced}" to have a price: {input, output}, in dollars per million tokens`,
    );
  }
  return run;
}

/** The input that gives this very run again, whatever has since become of its config file. */
export const inputOf = ({ id, config, args, limits, schedule, config_name }: Run): object => ({
  run_id: id,
  config,
  ...args,
  ...limits,
  schedule,
  config_name,
});
