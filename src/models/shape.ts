import { z } from 'zod';

/** What a model's use of memory follows from. Sizes are in parameters. */
export interface Shape {
  layers: number;
  width: number;
  /** The width of the feed-forward layers that one token goes through. */
  activeWidth: number;
  /** Of all the layers. */
  matrices: number;
  /** With the output head. */
  embeddings: number;
  /** Of a LoRA adapter on every matrix. */
  adapterPerRank: number;
  /** The keys and values that a server caches for a token, in the layers that never forget one. */
  cachePerToken: number;
  context: number;
  hasExperts: boolean;
}

/** All have a gated feed-forward layer and plain attention. A test holds each count to that of transformers. */
export const SHAPED_ARCHITECTURES = [
  ...['llama', 'mistral', 'ministral', 'qwen2', 'qwen3', 'gemma', 'gemma2', 'gemma3_text', 'glm4', 'olmo2', 'olmo3'],
  ...['phi3', 'smollm3', 'mixtral', 'qwen2_moe', 'qwen3_moe'],
] as const;

const size = z.int().min(1);
const modelConfig = z.object({
  model_type: z.enum(SHAPED_ARCHITECTURES),
  quantization_config: z.null().optional(),
  hidden_size: size,
  intermediate_size: size,
  num_hidden_layers: size,
  num_attention_heads: size,
  num_key_value_heads: size.nullish(),
  head_dim: size.nullish(),
  vocab_size: size,
  max_position_embeddings: size,
  tie_word_embeddings: z.boolean().optional(),
  sliding_window: z.int().nullish(),
  use_sliding_window: z.boolean().optional(),
  layer_types: z.array(z.string()).nullish(),
  num_experts: size.optional(),
  num_local_experts: size.optional(),
  num_experts_per_tok: size.default(1),
  moe_intermediate_size: size.optional(),
  shared_expert_intermediate_size: z.int().default(0),
});

/** From the contents of a `config.json`. Undefined for another architecture, or for weights that are stored quantised. */
export function shapeOf(json: unknown): Shape | undefined {
  const { data: config } = modelConfig.safeParse(json);
  if (!config) return undefined;
  const { hidden_size: width, num_hidden_layers: layers, num_attention_heads: heads } = config;
  const headWidth = config.head_dim ?? width / heads;
  const [queries, keys] = [heads * headWidth, (config.num_key_value_heads ?? heads) * headWidth];
  const experts = config.num_experts ?? config.num_local_experts;
  const wide = config.moe_intermediate_size ?? config.intermediate_size;
  const allWide = (experts ?? 1) * wide + config.shared_expert_intermediate_size;
  const tied = config.tie_word_embeddings ?? /^(gemma|smollm3)/.test(config.model_type);
  const slides = config.sliding_window && config.use_sliding_window !== false;
  const fullLayers = config.layer_types?.filter((type) => type === 'full_attention').length ?? (slides ? 0 : layers);
  return {
    layers,
    width,
    activeWidth: config.num_experts_per_tok * wide,
    matrices: layers * width * (2 * queries + 2 * keys + 3 * allWide),
    embeddings: (tied ? 1 : 2) * config.vocab_size * width,
    adapterPerRank: layers * (4 * width + 2 * queries + 2 * keys + (experts ? 0 : 3 * (width + wide))),
    cachePerToken: 2 * fullLayers * keys,
    context: config.max_position_embeddings,
    hasExperts: experts !== undefined,
  };
}

export const parametersOf = ({ matrices, embeddings }: Shape): number => matrices + embeddings;
