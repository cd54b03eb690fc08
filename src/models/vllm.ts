import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { writeJson } from '../lib/json.js';
import { type Child, startChild } from '../runtime/child.js';
import { onlyGpus } from '../runtime/gpus.js';
import type { StageContext } from '../stage/context.js';
import type { Replica } from './placement.js';
import type { Model } from './resolve.js';
import type { ServerGroup } from './server-groups.js';
import { servedName, stopTokensOf } from './server-groups.js';
import type { Vllm } from './vllm-install.js';
import { LORA_RANKS } from './vllm-weights.js';

/** vLLM's name for weights that it rounds as it loads them. This scheme also runs on cards without fp8 arithmetic. */
const QUANTIZATIONS = { fp8: 'fp8_per_tensor' };

export interface VllmServer extends Replica, ServerGroup {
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
  const { models, settings, learns, logName, sleeps } = server;
  const adapted = models.flatMap(({ model, weights }) => (weights.adapter ? [{ model, ...weights.adapter }] : []));
  const base = models.find(({ weights }) => !weights.adapter)?.model;
  const { model, weights } = models.find((each) => each.weights.adapter) ?? models[0];
  const { folder, dtype, adapter } = weights;
  if (dtype === 'float32' && !settings.vllm_args.some((arg) => arg.startsWith('--dtype')))
    report.note(
      `${model.name} is served in float32, which takes twice the memory, since bf16 would round its training away.`,
    );
  // The checkpoint's generation config is not used, or its top-k and penalties would silently apply.
  const generation = adapter ? onlyStopTokens(model, workspace.path('runs', runId, `${logName}-generation`)) : 'vllm';
  const args = [
    ['serve', folder, ...server.address],
    ['--served-model-name', base ? servedName(base) : `${servedName(model)}-base`],
    ['--gpu-memory-utilization', server.memory_share.toFixed(2)],
    ['--tensor-parallel-size', String(settings.tensor_parallel)],
    ['--generation-config', generation],
    dtype ? ['--dtype', dtype] : [],
    settings.quantization ? ['--quantization', QUANTIZATIONS[settings.quantization]] : [],
    sleeps ? ['--enable-sleep-mode'] : [],
  ].flat();
  if (adapter) {
    const modules = adapted.map((each) => JSON.stringify({ name: servedName(each.model), path: each.folder }));
    args.push(...roomForAdapter(Math.max(...adapted.map(({ rank }) => rank))), '--lora-modules', ...modules);
    args.push('--tokenizer', model.folder, ...(adapted.length > 1 ? ['--max-loras', String(adapted.length)] : []));
  }
  if (learns) {
    if (learns.lora) args.push(...roomForAdapter(learns.lora.rank));
    if (learns.earlier_versions) args.push('--max-loras', String(1 + learns.earlier_versions.kept));
    // After temperature and constraints, which is the distribution that tokens are drawn from.
    args.push('--logprobs-mode', 'processed_logprobs');
    args.push('--structured-outputs-config', '{"backend": "guidance"}');
  }
  return startChild(vllm.command, [...vllm.args, ...args, ...settings.vllm_args], {
    log: workspace.path('runs', runId, `${logName}.log`),
    env: {
      ...vllm.env,
      ...onlyGpus(visible, server.gpus),
      ...(learns?.lora && { VLLM_ALLOW_RUNTIME_LORA_UPDATING: '1' }),
      // It has the routes for sleeping and for new weights only in this mode.
      ...((sleeps || (learns && !learns.lora)) && { VLLM_SERVER_DEV_MODE: '1' }),
    },
    signal,
  });
}

/** Writes a generation config with a model's stop tokens, since its base may not know the one that ends a turn. */
function onlyStopTokens(model: Model, folder: string): string {
  mkdirSync(folder, { recursive: true });
  const stops = stopTokensOf(model);
  writeJson(join(folder, 'generation_config.json'), stops.length > 0 ? { eos_token_id: stops } : {});
  return folder;
}
