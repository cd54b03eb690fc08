// The least memory and disk that a training needs. More memory only makes it faster.

import { parametersOf, type Shape } from '../models/shape.js';
import type { TrainerSettings } from './trainer-settings.js';

type Settings = Pick<TrainerSettings, 'lora' | 'optimizer' | 'precision' | 'sharding'> &
  Partial<Pick<TrainerSettings, 'quantization' | 'keep_best'>>;

/** CUDA's context, its kernels, and a chunk of logits. */
const OVERHEAD_BYTES = 2 ** 30;
/** 4 bits, and 8 more for the scale of every 64. */
const NF4_BYTES = 0.5 + 1 / 64;

const trainedOf = (shape: Shape, { lora }: Settings): number =>
  lora ? lora.rank * shape.adapterPerRank : parametersOf(shape);

const computingBytes = ({ precision }: Settings): number => (precision === 'fp32' ? 4 : 2);

/** The trained weights in fp32, and Adam's two moments. This is also what a checkpoint holds. */
function stateBytes(shape: Shape, settings: Settings): number {
  const trained = trainedOf(shape, settings);
  const in8Bits = settings.optimizer === 'adamw_8bit' ? trained - (settings.lora ? 0 : shape.embeddings) : 0;
  return 12 * trained - 6 * in8Bits;
}

const frozenBytes = (shape: Shape, settings: Settings): number =>
  settings.lora
    ? (settings.quantization ? NF4_BYTES : computingBytes(settings)) * shape.matrices +
      computingBytes(settings) * shape.embeddings
    : 0;

interface Job {
  /** On all machines. */
  processes: number;
  /** Of the longest row. */
  tokens: number;
  /** Whether a frozen copy of the model is held beside it. */
  holdsReference?: boolean;
}

/** On each GPU, for one row with every layer recomputed. */
export function trainerBytes(shape: Shape, settings: Settings, { processes, tokens, holdsReference }: Job): number {
  const size = computingBytes(settings);
  // A gradient in fp32, and a copy in bf16 for the arithmetic.
  const step = 6 * trainedOf(shape, settings);
  const reference = holdsReference ? size * parametersOf(shape) : 0;
  const weights = frozenBytes(shape, settings) + stateBytes(shape, settings) + step + reference;
  const activations = size * tokens * ((shape.layers + 4) * shape.width + 3 * shape.activeWidth);
  if (settings.sharding !== 'fsdp') return weights + activations + OVERHEAD_BYTES;
  // The embeddings, the current layer and the next are held whole.
  const gathered = (settings.lora ? size : 8) * (shape.embeddings + (2 * shape.matrices) / shape.layers);
  return weights / processes + gathered + activations + OVERHEAD_BYTES;
}

/** What is kept of a training, and the most that it takes on the way. */
export function diskBytes(shape: Shape, settings: Settings): { kept: number; peak: number } {
  const checkpoint = stateBytes(shape, settings) + (settings.keep_best ? 4 * trainedOf(shape, settings) : 0);
  // An adapter is merged in fp32, through files of the same size.
  const kept = (settings.lora ? 4 : computingBytes(settings)) * parametersOf(shape);
  const saving = settings.lora ? 2 * kept : kept;
  // A checkpoint is removed only once the next is whole.
  return { kept, peak: checkpoint + Math.max(stateBytes(shape, settings), saving) };
}
