import { z } from 'zod';
import { gpus } from '../settings/fields.js';

const count = z.int().min(1);

const server = {
  engine: z.enum(['auto', 'vllm', 'cpu']),
  gpus,
  tensor_parallel: count,
  replicas: z.union([z.literal('auto'), count.max(64)], 'expected auto, or a number from 1 to 64'),
  /** Of the weights, as vLLM loads them. */
  quantization: z.enum(['fp8']).nullable(),
  python: z.string().min(1).nullable(),
  vllm_args: z
    .array(z.union([z.string(), z.number(), z.boolean()]).transform(String))
    .refine(
      (args) => !args.some((arg) => /^(-tp|--tensor[-_]parallel[-_]size)\b/.test(arg)),
      'set tensor_parallel instead, so that the server is given enough GPUs',
    ),
  startup_timeout_s: z.number().gt(0),
};

/** One checkpoint's own settings, each of which replaces that of `serving`. */
export const serverSettings = z.strictObject(server).partial();

export const servingSettings = z.strictObject({
  engine: server.engine.default('auto'),
  gpus: server.gpus.default(null),
  tensor_parallel: server.tensor_parallel.default(1),
  replicas: server.replicas.default('auto'),
  quantization: server.quantization.optional(),
  python: server.python.default(null),
  vllm_args: server.vllm_args.default([]),
  startup_timeout_s: server.startup_timeout_s.default(1800),
});
export type ServingSettings = z.infer<typeof servingSettings>;

/** For a server that is given new weights while it runs: how they are trained. */
export interface Learning {
  lora: { rank: number } | null;
  precision: string;
  /** Those that play beside the newest. */
  earlier_versions?: { kept: number };
}

/** One policy version, as its trainer has published it. */
export interface Weights {
  name: string;
  folder: string;
}
