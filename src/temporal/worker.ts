import { setFlagsFromString } from 'node:v8';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import type { Host } from '../../activities/host.js';
import { createActivities } from '../../activities/index.js';
import { packagePath } from '../lib/package.js';
import { untilAborted } from '../lib/signals.js';
import { gpuQueueOf, PROGRESS_SIGNAL } from '../runs/progress.js';
import { visibleGpus } from '../runtime/gpus.js';
import type { Workspace } from '../store/workspace.js';
import { configuredTemporal, connectionTo, type TemporalAddress, temporalClient } from './client.js';
import { crewOf, dismissEarlierHelpers } from './crew.js';
import { helpOthers } from './helper.js';
import type { Link } from './link.js';
import { workersOf } from './presence.js';
import { registerSearchAttributes } from './search-attributes.js';

let installed = false;

interface Service {
  taskQueue: string;
  /** Whether other workers may serve the queue too. A command's own worker has one to itself. */
  isShared: boolean;
}

/** Runs a worker for as long as `during` takes. Its activities are then cancelled, and their children stopped. */
export async function withWorker<Result>(
  workspace: Workspace,
  server: TemporalAddress,
  { taskQueue, isShared }: Service,
  during: () => Promise<Result>,
): Promise<Result> {
  if (!installed) {
    // Failures reach the user through the run's log, and signals through our own handlers.
    Runtime.install({
      logger: new DefaultLogger('ERROR'),
      shutdownSignals: [],
      telemetryOptions: { logging: { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } },
    });
    // Left alone, V8 lets the heap grow to four times what is in use, which with many games at once is gigabytes.
    setFlagsFromString('--heap-growing-percent=30');
    installed = true;
  }
  const connection = await NativeConnection.connect(connectionTo(server));
  const background = new Set<Promise<unknown>>();
  const stop = new AbortController();
  await using client = await temporalClient(server);
  const link: Link = {
    ...{ workspace, server, taskQueue, client },
    workerOptions: { connection, namespace: server.namespace, maxHeartbeatThrottleInterval: '2 seconds' },
    inBackground(work) {
      const settled: Promise<unknown> = work.catch(() => {}).finally(() => background.delete(settled));
      background.add(settled);
    },
  };
  try {
    // Nobody can look into the server that a command has started for itself.
    const activities = createActivities(
      hostOf(link, isShared, (isShared || Boolean(configuredTemporal())) && (await registerSearchAttributes(client))),
    );
    const workflowBundle = { codePath: packagePath('dist/workflow-bundle.js') };
    const worker = await Worker.create({ ...link.workerOptions, taskQueue, workflowBundle, activities });
    const broken = new AbortController();
    const hasGpus = isShared && (await visibleGpus()).length > 0;
    if (hasGpus) {
      const onGpus = await Worker.create({ ...link.workerOptions, taskQueue: gpuQueueOf(taskQueue), activities });
      // Its presence says that it takes GPU work, so it must not go on without that.
      link.inBackground(onGpus.runUntil(() => untilAborted(stop.signal)).catch((error) => broken.abort(error)));
    }
    if (isShared) link.inBackground(helpOthers(link, hasGpus, stop.signal));
    return await worker.runUntil(() =>
      Promise.race([during(), untilAborted(broken.signal).then(() => Promise.reject(broken.signal.reason))]).finally(
        () => stop.abort(),
      ),
    );
  } finally {
    stop.abort();
    while (background.size > 0) await Promise.all(background);
    await connection.close();
  }
}

const hostOf = (link: Link, isShared: boolean, searchable: boolean): Host => ({
  workspace: link.workspace,
  isShared,
  searchable,
  tell: (workflowId, progress) =>
    link.inBackground(
      link.client.withDeadline(Date.now() + 5000, () =>
        link.client.workflow.getHandle(workflowId).signal(PROGRESS_SIGNAL, progress),
      ),
    ),
  hasWorker: async (queue, withGpus) =>
    (await workersOf(link.workspace, queue)).some(({ gpus }) => !withGpus || gpus > 0),
  async lead(stage) {
    await dismissEarlierHelpers(link, stage);
    return isShared ? crewOf(link, stage) : undefined;
  },
});
