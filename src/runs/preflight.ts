import { existsSync, writeFileSync } from 'node:fs';
import { uniq, uniqBy } from 'es-toolkit';
import { Programs } from '../agents/code/programs.js';
import { Endpoint, Outage } from '../agents/endpoint.js';
import { ownPartsOf } from '../agents/own-parts.js';
import { tryEndpoint } from '../agents/probe.js';
import { declaredAgent, specOf } from '../agents/resolve.js';
import { isRemote } from '../agents/spec.js';
import { setupFor } from '../arena/schedule.js';
import { agentsIn } from '../arena/seating.js';
import { importerOf } from '../config/plugins.js';
import { type LoadedConfig, withPlugin } from '../config/schema.js';
import { requireDataset } from '../datasets/dataset.js';
import { readChatRows } from '../datasets/user-rows/chat-rows.js';
import { findRecords } from '../exchange/import.js';
import { startMatch } from '../games/game.js';
import { digest } from '../lib/digest.js';
import { InputError } from '../lib/errors.js';
import { gpusFor } from '../runtime/gpus.js';
import { installerOf } from '../runtime/install.js';
import type { StageContext } from '../stage/context.js';
import type { Workspace } from '../store/workspace.js';
import { OBJECTIVES } from '../training/settings.js';
import { fitOf } from './fit.js';
import { wantsGpus } from './gpu-plan.js';
import { checkModels } from './needed-models.js';
import { planOf } from './plan.js';
import type { Run } from './request.js';
import { checkPassages } from './sample-prompts.js';
import type { Queue } from './steps.js';
import { queueOf, stepsOf } from './steps.js';
import { ownerOf } from './sweep-runs.js';
import { tryGame } from './trial-game.js';
import { trialsFor } from './trials.js';

/** Finds, before any work starts, the faults that a late stage of a run would stop at hours later. */
export async function preflight(context: StageContext<LoadedConfig>, run: Run): Promise<void> {
  const { workspace, config } = context;
  if (stepsOf(run).some(({ kind }) => kind === 'games' || kind === 'forks'))
    for (const failure of await tryGame(config, installerOf(context)))
      context.report.warn(`A trial game of random players failed: ${failure}`);
  await checkPassages(config, 'sampling.wording', config.sampling);
  for (const [name, spec] of Object.entries(config.agents))
    if ('wording' in spec) await checkPassages(config, `agents.${name}.wording`, spec);
  if (run.workflow === 'makto') await checkPipeline(workspace, run);
  const { sides } = config.plugin.game;
  if ('side' in run.args && run.args.side && !sides.includes(run.args.side))
    throw new InputError(
      `There is no side "${run.args.side}": the sides of ${config.game.name} are ${sides.join(', ')}`,
    );
  // Another queue's worker has its own GPUs, keys, folders and downloads.

  const here = (['training', 'serving'] as const).filter((queue) => !config.task_queues[queue]);
  // Before the agents, since checking one may take a paid call.
  await checkMachine(context, run, here);
  if (!config.task_queues.serving) await checkAgents(context, run);
}

/** On the worker of some queues: that their stages fit its GPUs and disk, and then that their models will do. */
export async function checkMachine(context: StageContext<LoadedConfig>, run: Run, queues: Queue[]): Promise<void> {
  const steps = stepsOf(run).filter((step) => queues.includes(queueOf(step)));
  const { length: gpus } = await gpusFor(context, wantsGpus(context.config, steps));
  const { obstacles, warnings } = await fitOf(context.workspace, run, steps, gpus);
  if (obstacles.length > 0) throw new InputError(obstacles.join('\n'));
  for (const warning of warnings) context.report.warn(warning);
  await checkModels(context, run, queues);
}

/** Only the worker that will call an agent can tell whether it answers. Each is sent one real request, once for a run. */
export async function checkAgents(context: StageContext<LoadedConfig>, run: Run): Promise<void> {
  const [{ config }, steps] = [context, stepsOf(run)];
  const uses = steps.flatMap(({ agents, kind }, step) =>
    agents.flatMap((name) => {
      const spec = declaredAgent(config, name);
      const role = kind === 'verdicts' ? ('judge' as const) : ('player' as const);
      return spec && isRemote(spec) ? [{ name, spec, role, step }] : [];
    }),
  );
  using programs = new Programs(config.python);
  for (const name of uniq(steps.flatMap(({ agents }) => agents))) {
    const { code } = ownPartsOf(specOf(config, name));
    if (code) await programs.load(code);
  }
  // So that a missing key is found before any call is paid for.
  for (const { name, spec } of uses) new Endpoint(name, spec, context);
  // The first step's agents need no trial, since the run calls them at once, unless it first gathers people.
  const later = uniqBy(uses, ({ name, role }) => `${role} ${name}`).filter(
    ({ step }) => step > 0 || run.workflow === 'study',
  );
  const passed = context.workspace.path(
    'runs',
    ownerOf(run),
    `agents-checked-${digest(later.map(({ spec, role }) => [spec, role]))}`,
  );
  if (existsSync(passed)) return;
  for (const { name, spec, role } of later) {
    const [settings, trials] = await trialsFor(config, spec, role);
    try {
      const problem = await tryEndpoint(name, { ...settings, retry_for_s: 0 }, context, trials);
      if (problem) context.report.warn(`Agent "${name}" gave a trial answer that could not be used: ${problem}.`);
    } catch (error) {
      // A server that is down or busy now may be up by the time that its stage comes.
      if (!(error instanceof Outage)) throw error;
      context.report.warn(`${error.message} It will be tried again when it is needed.`);
    }
  }
  if (later.length > 0) writeFileSync(passed, '');
}

export async function checkPipeline(workspace: Workspace, run: Run): Promise<void> {
  const [config, plan] = [withPlugin(run.config), planOf(run)];
  const { use, records, demonstrations, kto_dataset, objective } = config;
  const { rows } = OBJECTIVES[objective];

  if ((use.kto_model || use.champion) && !use.sft_model)
    throw new InputError(
      `use.${use.kto_model ? 'kto_model' : 'champion'} needs use.sft_model, the model that it descends from`,
    );
  if (use.sft_dataset) requireDataset(workspace, use.sft_dataset, 'sft');
  if (use.kto_dataset) requireDataset(workspace, use.kto_dataset, rows);
  if (use.batch && !workspace.manifest('batches', use.batch))
    throw new InputError(`use.batch: ${workspace.root} has no batch "${use.batch}"`);
  if (plan.includes('sft') && !config.sft.base)
    throw new InputError(
      `Name the model to start from in sft.base, or skip SFT with ${config.grpo ? 'grpo.base' : 'use.sft_model'}`,
    );
  if (plan.includes('sft rows')) {
    if (records.length + config.sft_dataset.mix.length === 0 && !demonstrations) {
      throw new InputError(
        'SFT has nothing to learn from: give --records, or set records, demonstrations or sft_dataset.mix',
      );
    }
    for (const path of config.sft_dataset.mix) await readChatRows(path, 'sft');
  }
  if (plan.includes('import')) {
    if (records.length === 0)
      throw new InputError(
        `${plan.includes('offline') ? 'evaluation.offline' : 'kto_dataset.source'} needs human games: give --records`,
      );
    await findRecords(records, importerOf(config.plugin));
  }
  if (config.evaluation.offline && plan.includes('sft rows') && config.sft_dataset.held_out === 0)
    throw new InputError('evaluation.offline needs games that SFT has not seen: raise sft_dataset.held_out');
  if (plan.includes(`${objective} rows`)) for (const path of kto_dataset.mix) await readChatRows(path, rows);
  // Drawing a task shows whether there are any to train on.
  if (plan.includes('grpo')) setupFor(config, 'rollout', 0);
  if (plan.includes('battle')) await checkBattleSuitsKto(config);
}

async function checkBattleSuitsKto(config: LoadedConfig): Promise<void> {
  const { battle, kto_dataset, generations, use } = config;
  // Until a model is promoted, the two names mean the same.
  const meant = (agent: string): string => (agent === 'sft' && !generations && !use.champion ? 'champion' : agent);
  const seated = agentsIn(battle.seating).map(meant);
  const absent = (kto_dataset.agents ?? ['champion']).find((agent) => !seated.includes(meant(agent)));
  if (absent)
    throw new InputError(`kto_dataset.agents: the run would learn from "${absent}", who has no seat in battle.seating`);

  const { role: roleShares = {} } = typeof kto_dataset.balance === 'object' ? kto_dataset.balance : {};
  if (Object.keys(roleShares).length === 0) return;
  const { options, seed } = setupFor(config, 'battle', 0);
  const roles = (await startMatch(config.plugin.game, options, seed)).seats.map(({ role }) => role);
  const [unplayed] = Object.entries(roleShares).find(([role, share]) => share && !roles.includes(role)) ?? [];
  if (unplayed) throw new InputError(`kto_dataset.balance.role: the board has no ${unplayed}`);
}
