import { uniq } from 'es-toolkit';
import { InputError } from '../lib/errors.js';
import { checkLabel, holderOf, type Kind, type Label, labelOf, relabel } from '../store/names.js';
import type { Workspace } from '../store/workspace.js';
import { readRun } from './history.js';
import { modelsNamedBy } from './named-inputs.js';
import type { Run, WorkflowName } from './request.js';
import { isSweep, ownerOf } from './sweep-runs.js';

/** What a workflow makes, and the fields of its result that may hold the id, in order of preference. */
const PRODUCTS: Partial<Record<WorkflowName, { kind: Kind; fields: string[] }>> = {
  makto: { kind: 'model', fields: ['grpo_model', 'kto_model'] },
  train: { kind: 'model', fields: ['model'] },
  dataset: { kind: 'dataset', fields: ['dataset'] },
};

/** Names a run that is about to start. A name that its product could not take is refused now. */
export async function labelRun(workspace: Workspace, run: Run, label: Label): Promise<void> {
  const { id, workflow } = run;
  const product = PRODUCTS[workflow];
  if (product) checkLabel(workspace, product.kind, id, label);
  if (label.name && modelsNamedBy(run).includes(label.name))
    throw new InputError(`--name: this run starts from "${label.name}", which would then mean the model that it makes`);
  // A corrected run, or a longer sweep, takes the name over.
  const holder = readRun(workspace, holderOf(workspace, 'run', label.name ?? '') ?? '');
  if (holder && (holder.status === 'failed' || (isSweep(holder) && isSweep(run))))
    await relabel(workspace, 'run', holder.id, ({ tags }) => ({ tags }));
  await relabel(workspace, 'run', id, () => label);
}

/** A sweep's runs have its tags. */
export function labelOfRun(workspace: Workspace, run: Run): Label {
  const { name, tags } = labelOf(workspace, run.id);
  return { name, tags: uniq([...tags, ...labelOf(workspace, ownerOf(run)).tags]) };
}

/** A finished run's model or dataset gets its tags and, unless it has one already, its name. */
export async function labelProduct(workspace: Workspace, run: Run, result: unknown): Promise<void> {
  const [product, { name, tags }] = [PRODUCTS[run.workflow], labelOfRun(workspace, run)];
  const [made] = product?.fields.flatMap((field) => (result as Record<string, string | undefined>)[field] ?? []) ?? [];
  if (!product || !made || (!name && tags.length === 0)) return;
  await relabel(workspace, product.kind, made, (own) => ({
    name: own.name ?? (name && !holderOf(workspace, product.kind, name) ? name : undefined),
    tags: [...own.tags, ...tags],
  }));
}
