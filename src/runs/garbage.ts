import { existsSync, lstatSync } from 'node:fs';
import { copyFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { uniq } from 'es-toolkit';
import { InputError } from '../lib/errors.js';
import { bytesIn, namesIn } from '../lib/folders.js';
import { readEntries } from '../lib/lines.js';
import { RECORDS_FILE } from '../models/ancestry.js';
import { ownersOf } from '../stage/owners.js';
import { logFile } from '../stage/run-files.js';
import { idOf } from '../store/names.js';
import { MANIFEST } from '../store/parts.js';
import type { Workspace } from '../store/workspace.js';
import { isLive, readRuns, type StoredRun } from './history.js';
import { ownerOf } from './sweep-runs.js';

/** What lineage, curves and the guard against testing on seen games read of a model. */
const KEPT_OF_A_MODEL = [RECORDS_FILE, 'report.json', 'metrics.jsonl'];

export interface Garbage {
  kind: 'journal' | 'checkpoint' | 'model';
  /** Within the workspace. */
  path: string;
  bytes: number;
  /** The runs that can still go on from it. With any, it stays. */
  needed_by: string[];
}

/** The workspace's folders, largest first. */
export async function diskUsage(workspace: Workspace): Promise<{ folder: string; bytes: number }[]> {
  const folders = namesIn(workspace.root).filter((name) => !name.includes('.'));
  const sized = await Promise.all(
    folders.map(async (folder) => ({ folder, bytes: await bytesIn(workspace.path(folder)) })),
  );
  return sized.filter(({ bytes }) => bytes > 0).sort((a, b) => b.bytes - a.bytes);
}

/** A run that failed counts, since it can be resumed by name, and a corrected one reuses its work. */
function unfinishedRuns(workspace: Workspace): StoredRun[] {
  const runs = readRuns(workspace);
  const cancelled = runs.filter(({ status }) => status === 'cancelled').map(({ id }) => id);
  return runs.filter(
    (run) => run.status !== 'finished' && !cancelled.includes(run.id) && !cancelled.includes(ownerOf(run)),
  );
}

/** Whether a run names a model, or has come to it on its way. */
const mentions = (workspace: Workspace, { id, config, args }: StoredRun, model: string): boolean =>
  JSON.stringify([config, args, readEntries(logFile(workspace, id))]).includes(model);

function neededBy(
  workspace: Workspace,
  { kind, path }: Pick<Garbage, 'kind' | 'path'>,
  unfinished: StoredRun[],
): string[] {
  const owners = ownersOf(workspace.path(path));
  const needs = (run: StoredRun): boolean =>
    // Work from before format 3 names no owner, and may be that of any run as old.
    kind === 'model'
      ? mentions(workspace, run, basename(path))
      : owners.includes(run.id) || (owners.length === 0 && ((run.format ?? 1) < 3 || isLive(run.status)));
  return unfinished.filter(needs).map(({ id }) => id);
}

/** The unfinished work in a workspace, and some models. */
export async function findGarbage(workspace: Workspace, models: string[]): Promise<Garbage[]> {
  const within = (kind: Garbage['kind'], folder: string, names = namesIn(workspace.path(folder))) =>
    names.map((name) => ({ kind, path: join(folder, name) }));
  const ids = uniq(models.map((model) => idOf(workspace, model, 'model')));
  const unknown = ids.find((id) => !workspace.manifest('models', id));
  if (unknown)
    throw new InputError(`${workspace.root} has no weights of a model "${unknown}": makto models lists them`);
  const places = [
    ...within('journal', 'journals'),
    ...within('checkpoint', 'training'),
    ...within('model', 'models', ids),
  ];
  const unfinished = unfinishedRuns(workspace);
  return await Promise.all(
    places.map(async (place) => ({
      ...place,
      bytes: await bytesIn(workspace.path(place.path)),
      needed_by: neededBy(workspace, place, unfinished),
    })),
  );
}

/** Returns false if a run has come to need it since it was listed. */
export async function free(workspace: Workspace, garbage: Garbage): Promise<boolean> {
  const folder = workspace.path(garbage.path);
  if (neededBy(workspace, garbage, unfinishedRuns(workspace)).length > 0) return false;
  if (garbage.kind === 'model') {
    const model = basename(folder);
    // It may have been freed, and trained anew, before.
    await workspace.discard(workspace.path('freed_models', model));
    await workspace.ensure('freed_models', model, async (draft) => {
      for (const file of KEPT_OF_A_MODEL.filter((each) => existsSync(join(folder, each))))
        await copyFile(join(folder, file), join(draft.folder, file));
      // Before format 3, only the file's own time says when a model was made.
      return { created_at: lstatSync(join(folder, MANIFEST)).mtime, ...workspace.manifest<object>('models', model) };
    });
  }
  await workspace.discard(folder);
  return true;
}
