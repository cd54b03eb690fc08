import { checkLabel, holderOf, type Kind, type Label, labelOf, relabel } from '../store/names.js';
import type { Workspace } from '../store/workspace.js';
import type { Run, WorkflowName } from './request.js';

/** What a workflow makes, and the fields of its result that may hold the id, in order of preference. */
const PRODUCTS: Partial<Record<WorkflowName, { kind: Kind; fields: string[] }>> = {
  makto: { kind: 'model', fields: ['grpo_model', 'kto_model'] },
  train: { kind: 'model', fields: ['model'] },
  dataset: { kind: 'dataset', fields: ['dataset'] },
};

/** Names a run that is about to start. A name that its product could not take is refused now. */
export async function labelRun(workspace: Workspace, { id, workflow }: Run, label: Label): Promise<void> {
  const product = PRODUCTS[workflow];
  if (product) checkLabel(workspace, product.kind, id, label);
  await relabel(workspace, 'run', id, () => label);
}

/** A finished run's model or dataset gets its tags and, unless it has one already, its name. */
export async function labelProduct(workspace: Workspace, { id, workflow }: Run, result: unknown): Promise<void> {
  const [product, { name, tags }] = [PRODUCTS[workflow], labelOf(workspace, id)];
  const [made] = product?.fields.flatMap((field) => (result as Record<string, string | undefined>)[field] ?? []) ?? [];
  if (!product || !made || (!name && tags.length === 0)) return;
  await relabel(workspace, product.kind, made, (own) => ({
    name: own.name ?? (name && !holderOf(workspace, product.kind, name) ? name : undefined),
    tags: [...own.tags, ...tags],
  }));
}
