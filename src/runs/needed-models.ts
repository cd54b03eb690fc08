import { isEqual, uniqWith } from 'es-toolkit';
import type { z } from 'zod';
import { declaredAgent, servingOf, specOf } from '../agents/resolve.js';
import { sampleDecisions } from '../arena/random-play.js';
import { type LoadedConfig, withPlugin } from '../config/schema.js';
import { InputError, isExpected } from '../lib/errors.js';
import { checkModel, loadsItsOwnWay, type ModelUse, templateArgumentsIn } from '../models/check.js';
import { refuseIfFreed, resolveModel, unknownModel } from '../models/resolve.js';
import type { ServingSettings } from '../models/settings.js';
import { visibleGpus } from '../runtime/gpus.js';
import { installedPython } from '../runtime/python.js';
import { ownModels } from '../settings/own-models.js';
import type { StageContext } from '../stage/context.js';
import type { Objective } from '../training/trainer-settings.js';
import type { Run } from './request.js';
import { isPlaceholder, type Queue, queueOf, type Step, stepsOf } from './steps.js';

/** A model that exists before its run starts. */
interface NeededModel {
  reference: string;
  /** The setting that names it, unless an argument of the command does. */
  setting?: string;
  templateArguments: ModelUse['templateArguments'];
  /** Missing where it is trained. */
  serving?: ServingSettings;
}

/** Downloads and checks the models that the stages of some queues need, on the worker of those queues. */
export async function checkModels(context: StageContext, run: Run, queues: Queue[]): Promise<void> {
  const steps = stepsOf(run);
  const onQueues = steps.filter((step) => queues.includes(queueOf(step)));
  const needed = neededModels(run, onQueues).filter(
    ({ reference }) => !context.workspace.manifest('models', reference),
  );
  if (needed.length === 0) return;
  for (const { reference } of needed) refuseIfFreed(context, reference);

  const hasGpus = (await visibleGpus()).length > 0;
  const plays = steps.some(({ kind }) => kind !== 'training');
  const [sample] = plays ? await sampleDecisions(withPlugin(run.config)) : [];
  const roles = sample?.messages().map(({ role }) => role);
  // Those that are trained come first, and their check covers serving them.
  const distinct = uniqWith(
    needed,
    (one, other) => one.reference === other.reference && isEqual(one.templateArguments, other.templateArguments),
  );
  for (const { reference, setting, templateArguments, serving } of distinct) {
    // A bare name is more likely a mistyped agent than a model, so PyTorch is not installed to check it.
    if (!setting && serving && !reference.includes('/') && !installedPython())
      throw new InputError(`${unknownModel(context, reference)}, or a Hugging Face id (owner/name)`);
    const onlyVllm = serving?.engine === 'vllm' || (serving?.engine === 'auto' && hasGpus);
    try {
      if (onlyVllm && serving && loadsItsOwnWay(serving)) await resolveModel(context, reference);
      else await checkModel(context, reference, { templateArguments, roles, onlyVllm });
    } catch (error) {
      if (setting && isExpected(error)) error.message = `${setting}: ${error.message}`;
      throw error;
    }
  }
}

export function neededModels(run: Run, steps: Step[]): NeededModel[] {
  const config = withPlugin(run.config);
  const templateArguments = templateArgumentsIn(config.sampling);
  const trained = steps.flatMap((step) => startOf(run, step) ?? []).map((start) => ({ ...start, templateArguments }));
  const served = steps.flatMap(({ agents, kind }) => {
    const earlier = kind === 'games' && agents.some(isPlaceholder.champion) ? config.use.earlier_champions : [];
    return [...agents, ...(earlier ?? [])].flatMap((agent) => servedAs(config, agent) ?? []);
  });
  return [...trained, ...served];
}

type Named = Pick<NeededModel, 'reference' | 'setting'>;

/** The model that a step trains, unless an earlier step makes it. */
export function startOf({ config, args, workflow }: Run, step: Step): Named | undefined {
  if (step.stage === 'grpo') return ownModel(config, 'sft');
  if (step.kind !== 'training') return undefined;
  if ('base' in args && args.base) return { reference: args.base, setting: '--base' };
  const { base }: z.infer<Objective['settings']> = config[step.objective];
  if (typeof base === 'string') return { reference: base, setting: `${step.objective}.base` };
  return workflow !== 'train' && step.objective === config.objective ? ownModel(config, 'champion') : undefined;
}

/** What one of the run's own names stands for from the start. */
function ownModel({ use, grpo }: Run['config'], name: string): Named | undefined {
  const reference = ownModels({ ...use, sft_model: use.sft_model ?? grpo?.base ?? undefined }).get(name);
  if (!reference) return undefined;
  const key = Object.entries(use).find(([, model]) => model === reference)?.[0];
  return { reference, setting: key ? `use.${key}` : 'grpo.base' };
}

function servedAs(config: LoadedConfig, agent: string): NeededModel | undefined {
  if (isPlaceholder.champion(agent) || isPlaceholder.learner(agent)) return undefined;
  const named = ownModels({}).has(agent) ? ownModel(config, agent) : { reference: agent };
  const spec = named && specOf(config, named.reference);
  if (!named || spec?.type !== 'checkpoint') return undefined;
  const earlier = config.use.earlier_champions?.includes(agent) ? 'use.earlier_champions' : undefined;
  return {
    reference: spec.model,
    setting: declaredAgent(config, named.reference) ? `agents.${named.reference}.model` : (named.setting ?? earlier),
    templateArguments: templateArgumentsIn(spec),
    serving: servingOf(config, spec),
  };
}
