import { range, sortBy } from 'es-toolkit';
import { InputError } from '../lib/errors.js';
import type { ServingSettings } from './settings.js';

const GPU_MEMORY_SHARE = 0.9;
/** A trainer that waits for its turn keeps its CUDA context. */
const SHARE_WHEN_TAKING_TURNS = 0.85;

/** Where one server process runs. GPUs are counted among the visible ones. */
export interface Replica {
  engine: 'vllm' | 'cpu';
  gpus: number[];
  memory_share: number;
  /** Whether it takes turns with a trainer. */
  sleeps: boolean;
}

interface Server {
  name: string;
  settings: ServingSettings;
}

function allowedGpus(whose: string, named: number[] | null, visible: number): number[] {
  const missing = named?.find((gpu) => gpu >= visible);
  if (missing !== undefined)
    throw new InputError(`${whose}: gpus names GPU ${missing}, but ${visible} are visible, counted from 0`);
  return named ?? range(visible);
}

export const usesVllm = ({ engine, gpus }: ServingSettings, visible: number): boolean =>
  engine === 'vllm' || (engine === 'auto' && (visible > 0 || gpus !== null));

/**
 * The replicas of each server. They take the least used of their GPUs, and share a GPU's memory if they must. Those
 * with `replicas: auto` then fill the GPUs that are left idle.
 */
export function placeServers(
  servers: Server[],
  visible: number,
  { trainerGpus = [] as number[], takesTurns = false } = {},
): Replica[][] {
  const trainersOn = (gpu: number): number => trainerGpus.filter((taken) => taken === gpu).length;
  const load = range(visible).map(trainersOn);
  const loadOn = (gpu: number): number => load[gpu] as number;
  const placed = new Map(servers.map((server) => [server, [] as number[][]]));
  const leastUsed = ({ name, settings }: Server): number[] => {
    if (!usesVllm(settings, visible)) return [];
    const allowed = allowedGpus(`The server of ${name}`, settings.gpus, visible);
    if (settings.tensor_parallel > Math.max(allowed.length, 1))
      throw new InputError(
        `The server of ${name}: tensor_parallel is ${settings.tensor_parallel}, but it may use only ${allowed.length} GPUs`,
      );
    return allowed.toSorted((a, b) => loadOn(a) - loadOn(b)).slice(0, settings.tensor_parallel);
  };
  const addReplica = (server: Server): void => {
    const taken = leastUsed(server).sort((a, b) => a - b);
    for (const gpu of taken) load[gpu] = loadOn(gpu) + 1;
    placed.get(server)?.push(taken);
  };
  // Servers with the fewest allowed GPUs are placed first.
  const inOrder = sortBy(servers, [({ settings }) => settings.gpus?.length ?? visible]);
  for (const server of inOrder)
    for (const _ of range(server.settings.replicas === 'auto' ? 1 : server.settings.replicas)) addReplica(server);
  const canGrow = (server: Server): boolean =>
    server.settings.replicas === 'auto' &&
    leastUsed(server).length > 0 &&
    leastUsed(server).every((gpu) => loadOn(gpu) === 0);
  while (inOrder.some(canGrow)) for (const server of inOrder) if (canGrow(server)) addReplica(server);

  return servers.map((server) =>
    (placed.get(server) ?? []).map((gpus) => {
      const sleeps = takesTurns && gpus.some(trainersOn);
      const sharers = Math.max(1, ...gpus.map((gpu) => loadOn(gpu) - (sleeps ? trainersOn(gpu) : 0)));
      const memory_share = (sleeps ? SHARE_WHEN_TAKING_TURNS : GPU_MEMORY_SHARE) / sharers;
      return { engine: usesVllm(server.settings, visible) ? 'vllm' : 'cpu', gpus, memory_share, sleeps };
    }),
  );
}

interface TrainerSettings {
  device: string;
  gpus: number[] | null;
  processes: number | null;
}

/** A trainer has one process for each of its GPUs. */
export function placeTrainer(
  objective: string,
  { device, gpus, processes }: TrainerSettings,
  visible: number,
): { gpus: number[]; processes: number } {
  const allowed = device === 'cpu' ? [] : allowedGpus(objective, gpus, visible);
  if (processes && allowed.length > 0 && processes > allowed.length)
    throw new InputError(`${objective}: processes is ${processes}, but it may use only ${allowed.length} GPUs`);
  return { gpus: allowed.slice(0, processes ?? undefined), processes: processes ?? Math.max(1, allowed.length) };
}
