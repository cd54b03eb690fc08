// The least memory that vLLM needs on each of its GPUs.

import type { ServingSettings } from './settings.js';
import type { Shape } from './shape.js';

/** CUDA's context, its kernels, and the activations of one batch. */
const OVERHEAD_BYTES = 2 ** 30;
/** With one of these, vLLM holds a model in a way that is not foreseen here. */
const UNFORESEEN =
  /^(-q|-pp|-dp|--(quantization|kv.cache|cpu.offload|offload|pipeline|data.parallel|hf.overrides|config|gpu.memory))/;
const CONTEXT = /^--max.model.len\b/;

/** Undefined if it cannot be told. */
export function serverBytes(shape: Shape, settings: ServingSettings): number | undefined {
  const { vllm_args, quantization, tensor_parallel } = settings;
  if (vllm_args.some((arg) => UNFORESEEN.test(arg))) return undefined;
  const weights = (quantization ? 1 : 2) * shape.matrices + 2 * shape.embeddings;
  // It refuses to start unless its cache holds one request as long as the context.
  const cache = 2 * shape.cachePerToken * contextOf(shape, vllm_args);
  return (weights + cache) / tensor_parallel + OVERHEAD_BYTES;
}

function contextOf({ context }: Shape, args: string[]): number {
  const words = args.flatMap((arg) => (CONTEXT.test(arg) ? arg.split('=') : arg));
  const at = words.findLastIndex((word) => CONTEXT.test(word));
  // Given `auto` or -1, it takes what fits.
  return at < 0
    ? context
    : Math.max(0, Number.parseFloat(words[at + 1] ?? '') || 0) * (/k$/i.test(words[at + 1] ?? '') ? 1000 : 1);
}

export const withContext = (args: string[], tokens: number): string[] => [
  ...args.filter((arg, index) => !CONTEXT.test(arg) && !/^--max.model.len$/.test(args[index - 1] ?? '')),
  '--max-model-len',
  String(tokens),
];
