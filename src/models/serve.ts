import { setTimeout as sleep } from 'node:timers/promises';
import { memoize, uniqBy } from 'es-toolkit';
import { RunStopped } from '../lib/errors.js';
import { freePort } from '../lib/ports.js';
import type { Child } from '../runtime/child.js';
import { gpusFor, holdGpus, visibleGpus } from '../runtime/gpus.js';
import { startNative } from '../runtime/native.js';
import type { StageContext } from '../stage/context.js';
import type { Terms } from '../stage/crew.js';
import { LiveServer } from './live-server.js';
import { placeServers, usesVllm } from './placement.js';
import type { Model } from './resolve.js';
import type { ServerGroup } from './server-groups.js';
import { groupByBase, servedName } from './server-groups.js';
import type { Learning, ServingSettings, Weights } from './settings.js';
import { startVllm } from './vllm.js';
import { findVllm } from './vllm-install.js';

const HOST = '127.0.0.1';

export interface Server {
  model: Model;
  settings: ServingSettings;
  learns?: Learning;
}

/** For servers beside an online training. */
export interface BesideTrainers {
  /** They are held with the servers' own. */
  trainerGpus?: number[];
  /** Whether the trainers and the servers of one GPU have it in turn, rather than a share each. */
  takesTurns?: boolean;
}

export interface ModelServers extends AsyncDisposable {
  /** One for each replica. `version` is the name of a policy version. */
  addressesOf(model: Model, version?: string): { base_url: string; model: string }[];
  /** Afterwards the servers of models in training have these policy versions, and no others. */
  loadVersions(versions: (Weights & { model: Model })[]): Promise<void>;
  /** For the servers that take turns with a trainer. */
  sleep(): Promise<void>;
  wake(): Promise<void>;
  /** Aborted if a server exits while it is needed. */
  crashed: AbortSignal;
}

/** Where this worker runs some models. */
export async function deviceOf(context: StageContext, wanted: Server[]): Promise<Terms['device']> {
  if (wanted.length === 0) return null;
  const { length } = await gpusFor(
    context,
    wanted.some(({ settings }) => settings.engine !== 'cpu'),
  );
  return wanted.some(({ settings }) => usesVllm(settings, length)) ? 'gpu' : 'cpu';
}

/** Which servers some models need on this worker. */
export async function planServers(context: StageContext, wanted: Server[]): Promise<ServerGroup[]> {
  const visible = (await deviceOf(context, wanted)) ? await visibleGpus() : [];
  return groupByBase(
    context,
    uniqBy(wanted, ({ model }) => servedName(model)),
    visible.length,
  );
}

type Start = BesideTrainers & { firstPort?: number };

/** Starts the servers of each checkpoint: vLLM where there is a GPU, the CPU server otherwise. */
export const serveModels = async (context: StageContext, wanted: Server[], how?: Start): Promise<ModelServers> =>
  startServers(context, await planServers(context, wanted), how);

export async function startServers(
  context: StageContext,
  servers: ServerGroup[],
  { firstPort, trainerGpus = [], takesTurns = false }: Start = {},
): Promise<ModelServers> {
  const visible = servers.length > 0 ? await visibleGpus() : [];
  const replicas = placeServers(
    servers.map(({ models, settings }) => ({ name: namesOf(models), settings })),
    visible.length,
    { trainerGpus, takesTurns },
  ).flatMap((placed, index) => placed.map((replica) => ({ ...(servers[index] as ServerGroup), ...replica })));
  const gpus = await holdGpus(context, visible, [...trainerGpus, ...replicas.flatMap((replica) => replica.gpus)]);
  const started: { origin: string; names: string[]; child: Child; live: LiveServer; sleeps: boolean }[] = [];
  const crash = new AbortController();
  const stopAll = async (): Promise<void> => {
    await Promise.all(started.map(({ child }) => child[Symbol.asyncDispose]()));
    await gpus[Symbol.asyncDispose]();
  };

  const vllmOf = memoize((python: string | null) => findVllm(context, python));

  try {
    const loading: ((typeof replicas)[number] & { port: number })[] = [];
    const untilLoaded = async (): Promise<void> => {
      for (const replica of loading.splice(0)) await untilHealthy(context, replica, crash.signal);
    };
    for (const [index, replica] of replicas.entries()) {
      const { models, engine, settings, learns, sleeps } = replica;
      // vLLM measures a GPU's free memory as it starts, so two must not start on one at once.
      if (loading.some((other) => other.gpus.some((gpu) => replica.gpus.includes(gpu)))) await untilLoaded();
      const port = await freePort(HOST, firstPort && firstPort + index);
      const origin = `http://${HOST}:${port}`;
      context.report.note(
        `Serving ${namesOf(models)} with ${engine === 'vllm' ? 'vLLM' : 'the CPU server'} at ${origin}/v1`,
      );
      const address = ['--host', HOST, '--port', String(port)];
      const [{ model }] = models;
      const logName = `serve-${model.checksum.slice(0, 8)}-${index}`;
      const cpuArgs = [model.folder, '--served-model-name', servedName(model), ...address];
      if (learns) cpuArgs.push('--enable-lora');
      if (learns?.precision === 'fp32') cpuArgs.push('--dtype', 'float32');
      const child = await (engine === 'vllm'
        ? startVllm(context, await vllmOf(settings.python), { ...replica, address, logName }, visible)
        : startNative(context, ['-m', 'makto_native.serve', ...cpuArgs], logName, { python: settings.python }));
      const live = new LiveServer(origin, engine === 'vllm' && !learns?.lora, context.signal);
      started.push({ origin, names: models.map((each) => servedName(each.model)), child, live, sleeps });
      child.exited.then(({ killed }) =>
        crash.abort(new Error(`The server of ${namesOf(models)} exited:\n${child.logTail()}`, { cause: { killed } })),
      );
      loading.push({ ...replica, port });
    }
    await untilLoaded();
  } catch (error) {
    await stopAll();
    throw error;
  }
  const onEach = async (tell: (server: (typeof started)[number]) => Promise<void> | false): Promise<void> => {
    await Promise.all(started.map(tell));
  };
  return {
    addressesOf: (model, version) =>
      started
        .filter(({ names }) => names.includes(servedName(model)))
        .map(({ origin, live }) => ({
          base_url: `${origin}/v1`,
          model: version && !live.replacesWeights ? version : servedName(model),
        })),
    loadVersions: (versions) =>
      onEach(({ names, live }) => live.use(versions.filter(({ model }) => names.includes(servedName(model))))),
    sleep: () => onEach(({ live, sleeps }) => sleeps && live.sleep()),
    wake: () => onEach(({ live, sleeps }) => sleeps && live.wake()),
    crashed: crash.signal,
    [Symbol.asyncDispose]: stopAll,
  };
}

const namesOf = (models: ServerGroup['models']): string => models.map(({ model }) => model.name).join(' and ');

async function untilHealthy(
  { signal }: StageContext,
  { models, settings: { startup_timeout_s }, port }: ServerGroup & { port: number },
  crashed: AbortSignal,
): Promise<void> {
  for (const deadline = Date.now() + startup_timeout_s * 1000; Date.now() < deadline; await sleep(100)) {
    signal.throwIfAborted();
    // A killed server is worth retrying, but one that cannot start would only fail again.
    if (crashed.aborted) throw crashed.reason.cause.killed ? crashed.reason : new RunStopped(crashed.reason.message);
    const health = `http://${HOST}:${port}/health`;
    const response = await fetch(health, { signal: AbortSignal.timeout(5000) }).catch(() => undefined);
    if (response?.ok) return;
  }
  throw new RunStopped(
    `The server of ${namesOf(models)} was not ready within serving.startup_timeout_s, ${startup_timeout_s} s.`,
  );
}
