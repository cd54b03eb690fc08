// What can be known of a model from its config.json alone: with no Python, and before its weights are downloaded.

import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { attempt, attemptAsync } from 'es-toolkit';
import { EnvHttpProxyAgent, fetch } from 'undici';
import { readJson } from '../lib/json.js';
import type { Workspace } from '../store/workspace.js';
import { baseOfAdapter, isAdapter } from './peft-folder.js';
import { isFolder, isHubId } from './resolve.js';
import { type Shape, shapeOf } from './shape.js';
import { weightsAsTrained } from './vllm-weights.js';

export interface Outline {
  shape: Shape | undefined;
  /** Stands for its own checkpoint. */
  checkpoint: string;
  /** Stands for the checkpoint that vLLM loads for it, which is another's if it is an adapter. */
  base: string;
  /** Whether it has yet to be downloaded. */
  isRemote?: boolean;
}

const HUB_TIMEOUT_MS = 10_000;

const hubHome = (): string =>
  process.env.HF_HOME || join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'huggingface');

export const hubCache = (): string => process.env.HF_HUB_CACHE || join(hubHome(), 'hub');

const lineIn = (file: string): string | undefined => (existsSync(file) ? readFileSync(file, 'utf8').trim() : undefined);

function snapshotOf(id: string): string | undefined {
  const repository = join(hubCache(), `models--${id.replace('/', '--')}`);
  const commit = lineIn(join(repository, 'refs', 'main'));
  return commit && join(repository, 'snapshots', commit);
}

async function configOnHub(id: string): Promise<unknown> {
  const { HF_ENDPOINT, HF_HUB_OFFLINE = '', HF_TOKEN } = process.env;
  if (/^(1|on|yes|true)$/i.test(HF_HUB_OFFLINE)) return undefined;
  const token = HF_TOKEN || lineIn(join(hubHome(), 'token'));
  const response = await fetch(`${HF_ENDPOINT || 'https://huggingface.co'}/${id}/resolve/main/config.json`, {
    headers: token ? { authorization: `Bearer ${token}` } : {},
    dispatcher: new EnvHttpProxyAgent(),
    signal: AbortSignal.timeout(HUB_TIMEOUT_MS),
  });
  return response.json();
}

/** A model that cannot be read has no shape. What is wrong with it is for the check of models to say. */
export async function outlineOf(workspace: Workspace, reference: string): Promise<Outline> {
  const unknown = { shape: undefined, checkpoint: reference, base: reference };
  if (isAdapter(reference)) {
    const [, base] = attempt(() => baseOfAdapter(reference).reference);
    return base ? { ...(await outlineOf(workspace, base)), checkpoint: reference, base: reference } : unknown;
  }
  const stored = workspace.manifest('models', reference) ? workspace.path('models', reference) : undefined;
  const folder = [stored, reference, isHubId(reference) ? snapshotOf(reference) : undefined].find(
    (each) => each && isFolder(each),
  );
  const [, outline] = await attemptAsync(async (): Promise<Outline> => {
    if (!folder)
      return {
        ...unknown,
        shape: isHubId(reference) ? shapeOf(await configOnHub(reference)) : undefined,
        isRemote: true,
      };
    const shape = shapeOf(readJson(join(folder, 'config.json')));
    return { shape, checkpoint: folder, base: (await weightsAsTrained({ folder }, async (_id, at) => at)).folder };
  });
  return outline ?? unknown;
}
