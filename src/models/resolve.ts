import { createHash } from 'node:crypto';
import { createReadStream, existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { digest } from '../lib/digest.js';
import { InputError, isExpected, RunStopped } from '../lib/errors.js';
import { runNative } from '../runtime/native.js';
import { type StageContext, withLock } from '../stage/context.js';
import { listRecords, recordsTrainedOn, type TrainedModel } from './ancestry.js';
import { baseOfAdapter, isAdapter } from './peft-folder.js';

/** A Hugging Face checkpoint on disk. */
export interface Model {
  name: string;
  folder: string;
  /** Differs whenever the weights, the tokenizer or the chat template do. */
  checksum: string;
  /** The wordings of the prompts that it was trained on here. */
  wordings?: string[];
  /** Its id, if it is in Hugging Face's cache, of which each machine has its own. */
  hub?: string;
  /** How its server rounds it, if it does. */
  quantization?: string;
}

const HUB_ID = /^\w[\w.-]*(\/\w[\w.-]*)?$/;
const WORKSPACE_ID = /^[a-z_]+-[0-9a-f]+$/;

export const isHubId = (reference: string): boolean => HUB_ID.test(reference) && !WORKSPACE_ID.test(reference);

export const isFolder = (reference: string): boolean => existsSync(join(reference, 'config.json'));

/** A reference is a model in the workspace, a folder with a checkpoint or an adapter, or a Hugging Face id. */
export async function resolveModel(context: StageContext, reference: string): Promise<Model> {
  const { workspace } = context;
  const stored = workspace.manifest<TrainedModel>('models', reference);
  if (stored) {
    const { weights: checksum, wordings } = stored;
    return { name: reference, folder: workspace.path('models', reference), checksum, wordings };
  }
  refuseIfFreed(context, reference);
  if (isAdapter(reference)) return mergeAdapter(context, reference);
  if (isFolder(reference)) {
    const checksum = await hashCheckpoint(reference);
    return { name: `${basename(reference)}-${checksum.slice(0, 8)}`, folder: reference, checksum };
  }
  const { folder } = await runOnModel<{ folder: string }>(context, 'fetch', reference);
  // The cache names a snapshot after its commit.
  return { name: reference, folder, checksum: basename(folder).slice(0, 16), hub: reference };
}

/** A model that another machine has resolved. */
export async function onThisMachine(context: StageContext, model: Model): Promise<Model> {
  if (!model.hub) {
    if (isFolder(model.folder)) return model;
    throw new RunStopped(`It has no ${model.folder}.`);
  }
  const { folder, checksum } = await resolveModel(context, model.hub);
  if (checksum !== model.checksum) throw new RunStopped(`It has another revision of ${model.hub}.`);
  return { ...model, folder };
}

/** An adapter and its base become one checkpoint in the workspace, so that no later stage has to know of adapters. */
async function mergeAdapter(context: StageContext, adapter: string): Promise<Model> {
  const { workspace, report } = context;
  const { reference, revision, where } = baseOfAdapter(adapter);
  const base = await resolveModel(context, reference).catch((error) => {
    if (isExpected(error)) error.message = `${where}: base_model_name_or_path: ${error.message}`;
    throw error;
  });
  const onHub = base.name === reference && !workspace.manifest('models', reference);
  if (onHub && revision && revision !== 'main' && !basename(base.folder).startsWith(revision))
    throw new InputError(
      `${where}: revision: only the latest ${reference} is downloaded. Download ${revision}, and name its folder in base_model_name_or_path`,
    );
  const checksum = digest(base.checksum, await hashCheckpoint(adapter));
  const id = `base-${checksum}`;
  await withLock(context, id, () =>
    workspace.ensure('models', id, async ({ folder }) => {
      report.note(`Merging ${adapter} into ${base.name}`);
      await runNative(context, ['-m', 'makto_native.merge', adapter, base.folder, folder], 'merge-adapter');
      if (await recordsTrainedOn(workspace, base)) await listRecords(workspace, folder, base);
      return { model: id, weights: checksum, adapter, base: base.name };
    }),
  );
  const name = `${basename(adapter)}-${checksum.slice(0, 8)}`;
  return { name, folder: workspace.path('models', id), checksum, wordings: base.wordings };
}

/** For a reference that is not among the workspace's models. */
export function refuseIfFreed({ workspace }: StageContext, reference: string): void {
  if (workspace.manifest('freed_models', reference))
    throw new InputError(`makto gc has freed the weights of ${reference}. Running its config again trains it anew.`);
}

export const unknownModel = ({ workspace }: StageContext, reference: string): string =>
  `"${reference}" is not a known agent, a model in ${workspace.path('models')}, a folder with a config.json or an adapter_config.json`;

/** Runs a program of `native/` that takes a folder or a Hugging Face id. */
export async function runOnModel<Result extends object>(
  context: StageContext,
  program: 'fetch' | 'check',
  reference: string,
  options: string[] = [],
): Promise<Result> {
  const onHub = !isFolder(reference);
  if (onHub && !isHubId(reference)) throw new InputError(`${unknownModel(context, reference)}, or a Hugging Face id`);
  if (onHub && program === 'check')
    context.report.note(`Checking ${reference}, and downloading it unless it is cached`);
  try {
    const args = ['-m', `makto_native.${program}`, reference, ...options];
    const result = await runNative<Result | { unavailable: string }>(context, args, `${program}-model`);
    if ('unavailable' in result) throw new RunStopped(result.unavailable);
    return result;
  } catch (error) {
    // An id with no owner, such as gpt2, looks just like a misspelt agent.
    if (onHub && !reference.includes('/') && isExpected(error))
      error.message = `${unknownModel(context, reference)}, or a usable Hugging Face id: ${error.message}`;
    throw error;
  }
}

export async function hashCheckpoint(folder: string): Promise<string> {
  const hash = createHash('sha256');
  const files = (await readdir(folder)).filter((name) =>
    /\.(safetensors|bin|jinja|model)$|config\.json$|^tokenizer/.test(name),
  );
  for (const name of files.sort()) {
    for await (const chunk of createReadStream(join(folder, name), { highWaterMark: 2 ** 22 })) hash.update(chunk);
  }
  return hash.digest('hex').slice(0, 16);
}
