import { existsSync, readFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { readJson } from '../lib/json.js';
import { MANIFEST } from '../store/parts.js';
import { hashCheckpoint, type Model } from './resolve.js';

/** The values that vLLM accepts for `--max-lora-rank`. */
export const LORA_RANKS = [8, 16, 32, 64, 128, 256, 512];

/** What vLLM loads to play a checkpoint. */
export interface VllmWeights {
  folder: string;
  /** Left out where vLLM's own choice is right. */
  dtype?: 'bfloat16' | 'float16' | 'float32';
  adapter?: { folder: string; rank: number };
}

/** This machine's copy of a Hugging Face model, which the machine that trained on it had at `trainedAt`. */
export type FindSnapshot = (id: string, trainedAt: string) => Promise<string | undefined>;

interface ModelConfig {
  dtype?: string;
  torch_dtype?: string;
  layer_types?: string[];
  text_config?: ModelConfig;
}

interface AdapterConfig {
  r: number;
  base_model_name_or_path: string;
  /** The stacked weights of experts, if it adapts those. */
  target_parameters?: string[] | null;
}

/**
 * Left to itself, vLLM rounds a float32 checkpoint to bf16, which would erase much of what was trained here. So a LoRA
 * model is computed as it was in training, with its adapter apart from its base, and any other keeps its precision.
 */
export async function weightsAsTrained(
  { folder }: Pick<Model, 'folder'>,
  findSnapshot?: FindSnapshot,
): Promise<VllmWeights> {
  const config = readJson<ModelConfig>(join(folder, 'config.json')) ?? {};
  if ((config.dtype ?? config.torch_dtype) !== 'float32' || !isOurs(folder)) return { folder };

  const adapter = resolve(folder, 'adapter');
  const lora = adapterOf(folder);
  const { precision } = readJson<{ precision?: string }>(join(folder, 'report.json')) ?? {};
  // vLLM's adapters have no float32, and it ignores adapters of experts unless they are in its own layout.
  if (lora && lora.r <= Math.max(...LORA_RANKS) && !lora.target_parameters?.length && precision === 'bfloat16') {
    const base = await unchangedBase(folder, lora.base_model_name_or_path, findSnapshot);
    if (base) return { folder: base, dtype: 'bfloat16', adapter: { folder: adapter, rank: lora.r } };
  }
  // vLLM's linear attention has no float32 either, and float16 is eight times as precise as bf16.
  const hybrid = (config.text_config ?? config).layer_types?.includes('linear_attention');
  return { folder, dtype: hybrid ? 'float16' : 'float32' };
}

const adapterOf = (folder: string) => readJson<AdapterConfig>(join(folder, 'adapter', 'adapter_config.json'));

/** Whether makto trained a checkpoint. An exported one says so only in the tags of its model card. */
function isOurs(folder: string): boolean {
  // Merging a user's adapter counts as training.
  if (readJson<{ adapter?: string }>(join(folder, MANIFEST))?.adapter) return true;
  const card = join(folder, 'README.md');
  return (
    existsSync(join(folder, 'report.json')) || (existsSync(card) && /^ *- makto$/m.test(readFileSync(card, 'utf8')))
  );
}

/** Where the checkpoint that a model was trained from is now. `trainedAt` is where it was then. */
async function unchangedBase(
  folder: string,
  trainedAt: string,
  findSnapshot?: FindSnapshot,
): Promise<string | undefined> {
  const parent = readJson<{ parent?: string }>(join(folder, MANIFEST))?.parent;
  if (!parent) return undefined;
  // A stored model never changes, though its workspace may have moved. Nor does a snapshot of the Hub.
  const stored = join(dirname(resolve(folder)), parent);
  // If this adapter includes its parent's adapter, the two have the same base.
  if (adapterOf(stored)?.base_model_name_or_path === trainedAt) return unchangedBase(stored, trainedAt, findSnapshot);
  if (existsSync(join(stored, MANIFEST))) return hasWeights(stored) ? stored : undefined;
  if (parent.includes('/')) return hasWeights(trainedAt) ? trainedAt : findSnapshot?.(parent, trainedAt);
  if (!hasWeights(trainedAt)) return undefined;
  // Any other folder is named after its contents.
  return parent === `${basename(trainedAt)}-${(await hashCheckpoint(trainedAt)).slice(0, 8)}` ? trainedAt : undefined;
}

function hasWeights(folder: string): boolean {
  const isComplete = (name: string): boolean => {
    const index = readJson<{ weight_map: Record<string, string> }>(join(folder, `${name}.index.json`));
    const files = ['config.json', ...(index ? Object.values(index.weight_map) : [name])];
    return files.every((file) => existsSync(join(folder, file)));
  };
  return ['model.safetensors', 'pytorch_model.bin'].some(isComplete);
}
