import { range, sumBy } from 'es-toolkit';
import { InputError } from '../../lib/errors.js';
import { placeTrainer, usesVllm } from '../../models/placement.js';
import type { ServingSettings } from '../../models/settings.js';
import type { TrainingConfig } from '../settings.js';
import { learnerSides } from './learners.js';
import type { GrpoSettings } from './settings.js';

export interface Placed {
  side: string;
  trainer: { gpus: number[]; processes: number };
  serving: ServingSettings;
}

/**
 * Unless GPUs are named, the trainers divide the first half between them, and the servers fill the rest. With one GPU,
 * all have that one.
 */
export function placeLearners(config: TrainingConfig, visible: number): Placed[] {
  const grpo = config.grpo as GrpoSettings;
  const sides = learnerSides(config);
  const servingOf = (side: string): ServingSettings => ({ ...config.serving, ...grpo.learners[side]?.serving });
  const forTraining = trainingGpus(sides.map(servingOf), visible, grpo.processes && grpo.processes * sides.length);
  return sides.map((side, index) => {
    const share = forTraining.filter((_, place) => Math.floor((place * sides.length) / forTraining.length) === index);
    const gpus = grpo.learners[side]?.gpus ?? grpo.gpus ?? (share.length > 0 ? share : forTraining);
    const serving = servingOf(side);
    if (!grpo.lora && grpo.earlier_versions && usesVllm(serving, visible))
      throw new InputError(
        'grpo.earlier_versions: vLLM holds several versions only as adapters: set grpo.lora, such as {rank: 32}',
      );
    return { side, trainer: placeTrainer('grpo', { ...grpo, gpus }, visible), serving };
  });
}

function trainingGpus(servers: ServingSettings[], visible: number, processes: number | null): number[] {
  const onGpus = servers.filter((settings) => usesVllm(settings, visible));
  const unnamed = range(visible).filter((gpu) => onGpus.every(({ gpus }) => !gpus?.includes(gpu)));
  const unplaced = onGpus.filter(({ gpus }) => !gpus);
  const step = Math.max(1, ...unplaced.map(({ tensor_parallel }) => tensor_parallel));
  const forServing = sumBy(unplaced, ({ replicas, tensor_parallel }) =>
    replicas === 'auto'
      ? step * Math.max(1, Math.floor(unnamed.length / 2 / unplaced.length / step))
      : replicas * tensor_parallel,
  );
  const count = processes ?? unnamed.length - forServing;
  return count > 0 && count <= unnamed.length ? unnamed.slice(0, count) : range(visible);
}

/** On one card, the servers sleep while the trainers work. */
export const takesTurns = (learners: Placed[], visible: number): boolean =>
  visible === 1 && learners.every(({ trainer, serving }) => trainer.gpus.length === 1 && usesVllm(serving, visible));
