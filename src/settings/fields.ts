// Pieces of schema that the stages' settings share.
import { z } from 'zod';

export const name = z.string().min(1);
export const gameCount = z.int().min(1).max(100_000);
export const concurrency = z.int().min(1).max(4096).default(16);

/** Positions among the visible GPUs, as in PyTorch's `cuda:N`. Null means all of them. */
export const gpus = z
  .array(z.int().min(0).max(255), 'expected a list of GPU numbers, such as [0, 1]')
  .min(1)
  .refine((list) => new Set(list).size === list.length, 'a GPU is named twice')
  .nullable();

/** A heading with nothing under it, or none at all, means the defaults. */
export const section = <Schema extends z.ZodType>(schema: Schema) => z.preprocess((value) => value ?? {}, schema);

/** The checked values of some of a config's top-level keys. */
export type Sections<Shape extends z.ZodRawShape> = z.infer<z.ZodObject<Shape>>;

/** Reports a setting that disagrees with the others. */
export type Fail = (path: PropertyKey[], message: string) => void;

export const seed = z
  .int()
  .min(0)
  .max(2 ** 31 - 1);

/** Whatever the game's own `board` setting takes. */
export const board = z.union([name, z.record(z.string(), z.unknown())]);
