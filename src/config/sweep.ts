import { basename, isAbsolute } from 'node:path';
import { isPlainObject } from 'es-toolkit';
import { stringify } from 'yaml';
import { z } from 'zod';
import { InputError } from '../lib/errors.js';
import { name, seed } from '../settings/fields.js';

const MOST = { variants: 64, runs: 512 };

const changes = z.record(z.string(), z.unknown());
type Changes = z.infer<typeof changes>;

export const sweepSettings = z.strictObject({
  /** By name, the settings that each variant changes. */
  variants: z.record(z.string().min(1).max(80), changes.nullable()).default({}),
  /** By setting, the values to try. */
  vary: z.record(z.string(), z.array(z.unknown(), 'expected a list of values').min(1)).default({}),
  seeds: z
    .array(seed)
    .min(1)
    .refine((seeds) => new Set(seeds).size === seeds.length, 'a seed is given twice')
    .optional(),
  baseline: z.coerce.string().pipe(name).optional(),
});
export type SweepSettings = z.infer<typeof sweepSettings>;

/** A seating's keys choose among its forms, so it is never merged with another. */
const isWhole = (key: string): boolean => key.includes('.') || key === 'seating';

/** Nested keys as dotted ones, so that `kto: {beta: 0.2}` changes one setting and leaves the rest of `kto`. */
export const dotted = (settings: Changes, prefix = ''): Changes =>
  Object.fromEntries(
    Object.entries(settings).flatMap(([key, value]) =>
      isPlainObject(value) && (Object.keys(value).length > 0 || !prefix) && !isWhole(key)
        ? Object.entries(dotted(value, `${prefix}${key}.`))
        : [[prefix + key, value]],
    ),
  );

/** A setting's value as one would type it. */
export const spelt = (value: unknown): string =>
  typeof value === 'string'
    ? value
    : stringify(value ?? null, { flow: true, flowCollectionPadding: false, lineWidth: 0 }).trim();

/** Files go by their own names, if those tell them apart. */
function namesOf(values: unknown[]): string[] {
  const whole = values.map(spelt);
  const short = whole.map((text) => (isAbsolute(text) ? basename(text) : text));
  return new Set(short).size === short.length ? short : whole;
}

/** Every named variant with every combination of the varied values. */
export function variantsOf({ variants, vary, seeds = [0] }: SweepSettings): { name: string; changes: Changes }[] {
  const named = Object.entries(variants).map(([name, own]) => ({ name, changes: dotted(own ?? {}) }));
  const varied = Object.entries(vary).map(([key, values]) =>
    namesOf(values).map((name, index) => ({ name, changes: { [key]: values[index] } })),
  );
  const axes = [named, ...varied].filter((axis) => axis.length > 0);
  const count = axes.reduce((product, axis) => product * axis.length, 1);
  if (count > MOST.variants || count * seeds.length > MOST.runs)
    throw new InputError(
      `A sweep has at most ${MOST.variants} variants and ${MOST.runs} runs, and this has ${count} and ${count * seeds.length}. Split it: makto compare takes several.`,
    );
  const [first = [{ name: 'default', changes: {} }], ...others] = axes;
  return others.reduce(
    (combined, axis) =>
      combined.flatMap((one) =>
        axis.map((other) => ({ name: `${one.name}, ${other.name}`, changes: { ...one.changes, ...other.changes } })),
      ),
    first,
  );
}
