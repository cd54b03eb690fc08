import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { readJson, writeJson } from '../lib/json.js';
import { type Child, startChild } from '../runtime/child.js';
import { onlyGpus } from '../runtime/gpus.js';
import type { StageContext } from '../stage/context.js';
import type { Replica } from './placement.js';
import type { Model } from './resolve.js';
import type { Learning, ServingSettings } from './settings.js';
import type { Vllm } from './vllm-install.js';
import { LORA_RANKS, type VllmWeights, weightsAsTrained } from './vllm-weights.js';

const GENERATION_CONFIG = 'generation_config.json';

export interface VllmServer extends Replica {
  model: Model;
  settings: ServingSettings;
  learns?: Learning;
  /** The name that requests give. */
  servedAs: string;
  /** Arguments that say where to listen. */
  address: string[];
  logName: string;
}

const roomForAdapter = (rank: number): string[] => [
  '--enable-lora',
  '--max-lora-rank',
  String(LORA_RANKS.find((room) => room >= rank)),
];

export async function startVllm(
  { workspace, runId, report, signal }: StageContext,
  vllm: Vllm,
  server: VllmServer,
  visible: string[],
): Promise<Child> {
  const { model, settings, learns, servedAs, logName } = server;
  // A learner's adapters apply to the merged checkpoint, which vLLM rounds to bf16, since it has no adapters in float32.
  const weights: VllmWeights = learns ? { folder: model.folder } : await weightsAsTrained(model);
  const { folder, dtype, adapter } = weights;
  if (dtype === 'float32' && !settings.vllm_args.some((arg) => arg.startsWith('--dtype')))
    report.note(
      `${model.name} is served in float32, which takes twice the memory, since bf16 would round its training away.`,
    );
  // The checkpoint's generation config is not used, or its top-k and penalties would silently apply.
  const generation = adapter ? onlyStopTokens(model, workspace.path('runs', runId, `${logName}-generation`)) : 'vllm';
  const args = [
    ['serve', folder, ...server.address],
    ['--served-model-name', adapter ? `${servedAs}-base` : servedAs],
    ['--gpu-memory-utilization', server.memory_share.toFixed(2)],
    ['--tensor-parallel-size', String(settings.tensor_parallel)],
    ['--generation-config', generation],
    dtype ? ['--dtype', dtype] : [],
  ].flat();
  if (adapter) {
    const module = JSON.stringify({ name: servedAs, path: adapter.folder });
    args.push(...roomForAdapter(adapter.rank), '--lora-modules', module, '--tokenizer', model.folder);
  }
  if (learns) {
    args.push(...roomForAdapter(learns.lora?.rank ?? 1));
    if (learns.earlier_versions) args.push('--max-loras', String(1 + learns.earlier_versions.kept));
    // After temperature and constraints, which is the distribution that tokens are drawn from.
    args.push('--logprobs-mode', 'processed_logprobs');
    args.push('--structured-outputs-config', '{"backend": "guidance"}');
  }
  return startChild(vllm.command, [...vllm.args, ...args, ...settings.vllm_args], {
    log: workspace.path('runs', runId, `${logName}.log`),
    env: { ...vllm.env, ...onlyGpus(visible, server.gpus), ...(learns && { VLLM_ALLOW_RUNTIME_LORA_UPDATING: '1' }) },
    signal,
  });
}

/** Writes a generation config with a model's stop tokens, since its base may not know the one that ends a turn. */
function onlyStopTokens(model: Model, folder: string): string {
  const own = readJson<{ eos_token_id?: number | number[] }>(join(model.folder, GENERATION_CONFIG));
  mkdirSync(folder, { recursive: true });
  writeJson(join(folder, GENERATION_CONFIG), { eos_token_id: own?.eos_token_id });
  return folder;
}
