import { mkdirSync, rmSync } from 'node:fs';
import { hostname } from 'node:os';
import { check, lock } from 'proper-lockfile';
import { hasCode } from '../lib/errors.js';
import { namesIn } from '../lib/folders.js';
import { readJson, writeJson } from '../lib/json.js';
import type { Workspace } from '../store/workspace.js';
import { configuredTemporal, TASK_QUEUE, type TemporalAddress, troubleWith } from './client.js';

/** A lock is kept fresh by its holder, so one left by a killed process lapses within seconds. */
const LEASE = { realpath: false, stale: 5000, update: 1000, onCompromised: () => {} };

/** Takes a lock, waiting long enough for a dead holder's to lapse. Undefined if its holder is alive. */
export async function acquireLock(path: string): Promise<AsyncDisposable | undefined> {
  try {
    const release = await lock(path, { ...LEASE, retries: { retries: 28, factor: 1, minTimeout: 250 } });
    return { [Symbol.asyncDispose]: () => release().catch(() => {}) };
  } catch (error) {
    if (hasCode(error, 'ELOCKED')) return undefined;
    throw error;
  }
}

type Presence = TemporalAddress & { task_queue: string; gpus: number };

/** It names its workspace, so that the file is ignored in a copy of that workspace. */
type Announcement = Presence & { workspace: string };

/** Tells commands on this workspace that a worker serves it, and through which server and queue. */
export async function announceWorker(workspace: Workspace, presence: Presence): Promise<AsyncDisposable> {
  mkdirSync(workspace.path('workers'), { recursive: true });
  const file = workspace.path('workers', `${hostname()}-${process.pid}.json`);
  const lease = await acquireLock(file);
  writeJson(file, { ...presence, workspace: workspace.location });
  return {
    async [Symbol.asyncDispose]() {
      rmSync(file, { force: true });
      await lease?.[Symbol.asyncDispose]();
    },
  };
}

/** The workers that serve a queue for this workspace now. */
export async function workersOf(workspace: Workspace, queue: string): Promise<Presence[]> {
  const names = namesIn(workspace.path('workers'));
  const workers = [];
  for (const file of names.filter((name) => name.endsWith('.json')).map((name) => workspace.path('workers', name))) {
    const worker = readJson<Announcement>(file);
    if (worker?.task_queue === queue && worker.workspace === workspace.location && (await check(file, LEASE)))
      workers.push(worker);
  }
  return workers;
}

/** The server of one of them, if there is one. */
export async function findWorker(workspace: Workspace, queue = TASK_QUEUE): Promise<TemporalAddress | undefined> {
  for (const worker of await workersOf(workspace, queue)) {
    // Machines may know one server by different names.
    const server = configuredTemporal() ?? worker;
    if (!(await troubleWith(server))) return server;
  }
  return undefined;
}
