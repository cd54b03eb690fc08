import type { Client } from '@temporalio/client';
import type { WorkerOptions } from '@temporalio/worker';
import type { Workspace } from '../store/workspace.js';
import type { TemporalAddress } from './client.js';

/** One worker process's connections to Temporal. */
export interface Link {
  workspace: Workspace;
  server: TemporalAddress;
  taskQueue: string;
  client: Client;
  workerOptions: Pick<WorkerOptions, 'connection' | 'namespace' | 'maxHeartbeatThrottleInterval'>;
  /** For work that must end before the connections are closed. */
  inBackground(work: Promise<unknown>): void;
}
