import { mkdir, readdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { hashCheckpoint } from '../models/resolve.js';
import { type StageContext, withLock } from '../stage/context.js';
import { noteOwner } from '../stage/owners.js';

/** `build` works in a folder that outlives a crash, and leaves a checkpoint in `output`. */
export function buildModel<Details extends object>(
  context: StageContext,
  id: string,
  build: (folder: string, output: string) => Promise<Details>,
): Promise<Details & { model: string; weights: string }> {
  const { workspace } = context;
  const root = workspace.path('training', id);
  return withLock(context, id, async () => {
    const manifest = await workspace.ensure('models', id, async (draft) => {
      const folder = await takeOver(root);
      noteOwner(context, root);
      const output = join(folder, 'output');
      await rm(output, { recursive: true, force: true });
      const details = await build(folder, output);
      await rename(output, draft.folder);
      return { model: id, weights: await hashCheckpoint(draft.folder), run_id: context.runId, ...details };
    });
    await rm(root, { recursive: true, force: true });
    return manifest;
  });
}

/** Each attempt renames the last one's folder, because a frozen worker's trainer may still be writing to the old path. */
async function takeOver(root: string): Promise<string> {
  await mkdir(root, { recursive: true });
  const last = Math.max(0, ...(await readdir(root)).map(Number).filter(Number.isInteger));
  const folder = join(root, String(last + 1));
  await (last > 0 ? rename(join(root, String(last)), folder) : mkdir(folder));
  return folder;
}
