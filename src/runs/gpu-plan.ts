import { groupBy, uniqBy, zip } from 'es-toolkit';
import { servingOf, specOf } from '../agents/resolve.js';
import type { LoadedConfig } from '../config/schema.js';
import { serverBytes } from '../models/footprint.js';
import { placeServers, placeTrainer, usesVllm } from '../models/placement.js';
import { trainerBytes } from '../training/footprint.js';
import { type Placed, placeLearners, takesTurns } from '../training/online/placement.js';
import type { GrpoSettings } from '../training/online/settings.js';
import { OBJECTIVE_NAMES } from '../training/settings.js';
import type { ForeseenModels } from './foreseen-models.js';
import { learnerName, type Step } from './steps.js';

export interface PlannedProcess {
  stage: string;
  process: string;
  /** Empty on a CPU. */
  gpus: number[];
  memory_share: number | null;
  /** The least that it needs of each of its GPUs. Null on a CPU, and where it cannot be told. */
  memory_bytes: number | null;
  /** Whether it is a server that leaves its GPU to a trainer between updates. */
  sleeps?: boolean;
}

export interface Planning {
  visible: number;
  models: ForeseenModels;
  /** Of the longest row that a trainer will meet. */
  tokens: number;
}

/** Where each step's servers or trainer would run. A step gives its GPUs back before the next begins. */
export function planGpus(config: LoadedConfig, steps: Step[], planning: Planning): PlannedProcess[] {
  const distinct = uniqBy(steps, ({ stage, agents }) => [stage, ...agents.toSorted()].join());
  return distinct.flatMap((step) => {
    const alone = distinct.filter(({ stage }) => stage === step.stage).length === 1;
    const stage = alone || step.agents.length === 0 ? step.stage : `${step.stage} (${step.agents.join(', ')})`;
    const learners = step.stage === 'grpo' ? placeLearners(config, planning.visible) : [];
    const processes = [...trainersOf(config, step, learners, planning), ...serversOf(config, step, learners, planning)];
    return processes.map((process) => ({ stage, ...process }));
  });
}

type Process = Omit<PlannedProcess, 'stage'>;

function trainersOf(config: LoadedConfig, step: Step, learners: Placed[], planning: Planning): Process[] {
  const { visible, models, tokens } = planning;
  const { shape } = models.trainedIn(config, step);
  const described = (name: string, { gpus, processes }: Placed['trainer'], bytes: number | undefined): Process => ({
    process: processes > 1 ? `${name}, ${processes} processes` : name,
    gpus,
    memory_share: null,
    memory_bytes: (gpus.length > 0 && bytes) || null,
  });
  if (step.kind === 'training') {
    const settings = config[step.objective];
    const placed = placeTrainer(step.objective, settings, visible);
    const job = {
      processes: placed.processes * (settings.machines ?? 1),
      tokens: Math.min(tokens, settings.max_length ?? tokens),
    };
    // With arguments of its own, torchrun may span any number of machines.
    const isKnown = shape && (settings.torchrun_args.length === 0 || settings.sharding === 'none');
    return [described('trainer', placed, isKnown ? trainerBytes(shape, settings, job) : undefined)];
  }
  return learners.map(({ side, trainer }) => {
    const grpo = config.grpo as GrpoSettings;
    const job = { processes: trainer.processes, tokens, holdsReference: grpo.beta > 0 && !grpo.lora };
    return described(`trainer of the ${side}`, trainer, shape && trainerBytes(shape, grpo, job));
  });
}

function serversOf(config: LoadedConfig, step: Step, learners: Placed[], { visible, models }: Planning): Process[] {
  const served = step.agents.flatMap((name) => {
    const spec = specOf(config, name);
    if (spec.type !== 'checkpoint') return [];
    const settings = learners.find(({ side }) => learnerName(side) === name)?.serving ?? servingOf(config, spec);
    return [{ name, settings, model: models.playing(config, name) }];
  });
  // One model has one server, whose settings are those of its first agent.
  const distinct = uniqBy(served, ({ model, settings }) => `${model.checkpoint} ${settings.quantization}`);
  const groups = groupBy(distinct, ({ settings, model }) =>
    JSON.stringify([usesVllm(settings, visible) ? model.base : model.checkpoint, settings]),
  );
  const servers = Object.values(groups).map((group) => ({
    ...(group[0] as (typeof served)[number]),
    name: group.map(({ name }) => name).join(' and '),
  }));
  const placed = placeServers(servers, visible, {
    trainerGpus: learners.flatMap(({ trainer }) => trainer.gpus),
    takesTurns: learners.length > 0 && takesTurns(learners, visible),
  });
  return zip(servers, placed).flatMap(([{ name, settings, model }, replicas]) =>
    replicas.map(({ engine, gpus, memory_share, sleeps }, index) => ({
      process: [
        `${engine === 'vllm' ? 'vLLM' : 'CPU server'} for ${name}`,
        ...(replicas.length > 1 ? [`replica ${index + 1}`] : []),
      ].join(', '),
      gpus,
      memory_share: gpus.length > 0 ? memory_share : null,
      memory_bytes: (gpus.length > 0 && model.shape && serverBytes(model.shape, settings)) || null,
      sleeps,
    })),
  );
}

/** The fewest GPUs that a config's settings ask for. */
export function gpusAskedFor(config: LoadedConfig): number {
  const { grpo, serving, agents } = config;
  const learners = Object.values(grpo?.learners ?? {});
  const trainers = [...OBJECTIVE_NAMES.map((name) => config[name]), ...(grpo ? [grpo] : [])];
  const servers = [
    serving,
    ...learners.map((learner) => ({ ...serving, ...learner.serving })),
    ...Object.values(agents).flatMap((spec) => (spec.type === 'checkpoint' ? [{ ...serving, ...spec.serving }] : [])),
  ];
  return Math.max(
    ...[...trainers, ...learners, ...servers].flatMap(({ gpus }) => (gpus ?? []).map((gpu) => gpu + 1)),
    ...trainers.map(({ device, processes }) => (device === 'cuda' ? (processes ?? 1) : 0)),
    ...servers.map(({ engine, tensor_parallel }) => (engine === 'vllm' || tensor_parallel > 1 ? tensor_parallel : 0)),
  );
}

/** Whether some step would use a GPU, if it had one. */
export const wantsGpus = (config: LoadedConfig, steps: Step[]): boolean =>
  steps.some((step) => {
    if (step.kind === 'training') return config[step.objective].device !== 'cpu';
    const specs = step.agents.map((name) => specOf(config, name));
    const serves = specs.some((spec) => spec.type === 'checkpoint' && servingOf(config, spec).engine !== 'cpu');
    return serves || (step.stage === 'grpo' && config.grpo?.device !== 'cpu');
  });
