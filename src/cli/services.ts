import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { loadConfig } from '../config/load.js';
import { anchorModel } from '../config/paths.js';
import { RunStopped } from '../lib/errors.js';
import { resolveModel } from '../models/resolve.js';
import { serveModels } from '../models/serve.js';
import { visibleGpus } from '../runtime/gpus.js';
import { Budget } from '../stage/budget.js';
import { Reporter } from '../stage/log.js';
import { ledgerFile, logFile } from '../stage/run-files.js';
import { idOf } from '../store/names.js';
import { Workspace } from '../store/workspace.js';
import { configuredTemporal } from '../temporal/client.js';
import { acquireLock, announceWorker } from '../temporal/presence.js';
import { temporalServer } from '../temporal/server.js';
import { withWorker } from '../temporal/worker.js';
import { interruption } from './interrupt.js';
import { type Options, print } from './options.js';
import { followLog, say } from './progress.js';

export async function runWorker(
  options: Options & { port: number; uiPort?: number; taskQueue: string },
): Promise<void> {
  const workspace = Workspace.create(options.workspace);
  const { happened } = interruption();
  const embedded = !configuredTemporal();
  await using lease = embedded ? await acquireLock(workspace.path('tmp', 'temporal')) : undefined;
  if (embedded && !lease)
    throw new RunStopped(
      `${workspace.root} already has a worker. For several, share a server through TEMPORAL_ADDRESS.`,
    );
  await using server = await temporalServer(workspace.path('temporal'), { note: say }, options);
  const about = { address: server.address, namespace: server.namespace, task_queue: options.taskQueue };
  await withWorker(workspace, server, { taskQueue: about.task_queue, isShared: true }, async () => {
    await using _presence = await announceWorker(workspace, { ...about, gpus: (await visibleGpus()).length });
    const ready = `Worker ready for ${workspace.root}: task queue ${about.task_queue} at ${about.address}.`;
    const ui = server.ui ? `Temporal's web UI is at ${server.ui}\n` : '';
    print(options, { ...about, ui: server.ui, workspace: workspace.root }, () => `${ready}\n${ui}Ctrl-C stops it.`);
    await happened;
  });
}

export async function serveModel(reference: string, options: Options & { port: number }): Promise<void> {
  const config = loadConfig(options.config ?? {}, options.set);
  const workspace = Workspace.create(options.workspace);
  const { signal, happened } = interruption();
  // Not a run, but its logs go where runs keep theirs.
  const runId = `serve-${process.pid}`;
  mkdirSync(workspace.path('runs', runId), { recursive: true });
  using _log = followLog(logFile(workspace, runId));
  const report = new Reporter(logFile(workspace, runId), 'serve');
  const context = { runId, config, workspace, report, signal, budget: new Budget(ledgerFile(workspace, runId), {}) };

  const model = await resolveModel(context, idOf(workspace, anchorModel(reference, process.cwd()), 'model'));
  // One copy answers a person's requests, and leaves the other GPUs to runs.
  const { replicas } = config.serving;
  const settings = { ...config.serving, replicas: replicas === 'auto' ? 1 : replicas };
  await using servers = await serveModels(context, [{ model, settings }], { firstPort: options.port });
  const addresses = servers.addressesOf(model);
  const about = { ...addresses[0], replicas: addresses.map(({ base_url }) => base_url) };
  print(options, about, () => `Ready at ${about.replicas.join(' and ')} as ${about.model}. Ctrl-C stops it.`);
  await Promise.race([happened, once(servers.crashed, 'abort')]);
  if (!signal.aborted) throw new RunStopped((servers.crashed.reason as Error).message);
}
