import { z } from 'zod';
import { InputError } from './errors.js';

/** The keys that lead to a field. */
export type Path = readonly PropertyKey[];

/** Checks a user's value, and names each wrong field with its place and what stood there. */
export function validate<T>(schema: z.ZodType<T>, value: unknown, where: string | ((path: Path) => string)): T {
  const result = schema.safeParse(value, { reportInput: true });
  if (result.success) return result.data;
  const lines = result.error.issues
    .flatMap((issue) => explain(issue, []))
    .map(({ path, message }) => {
      const place = typeof where === 'string' ? where : where(path);
      return [place, path.join('.'), message].filter(Boolean).join(': ');
    });
  throw new InputError(lines.slice(0, 20).join('\n'));
}

export const method = z.custom((value) => typeof value === 'function', 'expected a function');

/** A schema that is picked by the value's own keys, so that complaints are about the form that was meant. */
export const chosenBy = <T>(choose: (value: Record<string, unknown>) => z.ZodType) =>
  z.looseObject({}).transform((value, context): T => {
    const result = choose(value).safeParse(value, { reportInput: true });
    if (!result.success) context.issues.push(...(result.error.issues as never[]));
    return result.data as T;
  });

function explain(issue: z.core.$ZodIssue, parent: Path): { path: Path; message: string }[] {
  const path = [...parent, ...issue.path];
  if (issue.code === 'unrecognized_keys') {
    const message = 'unknown key; check its spelling and indentation';
    return issue.keys.map((key) => ({ path: [...path, key], message }));
  }
  if (issue.code === 'invalid_union') {
    // The alternative that got past the top level is the one that was meant.
    const meant = issue.errors.find((inner) =>
      inner.every((one) => one.path.length > 0 || one.code === 'unrecognized_keys'),
    );
    if (meant) return meant.flatMap((inner) => explain(inner, path));
  }
  if (issue.code === 'invalid_type' && issue.input === undefined) return [{ path, message: 'is missing' }];
  const shown =
    issue.code !== 'custom' && issue.code !== 'invalid_format' && ['string', 'number'].includes(typeof issue.input);
  const found = shown ? ` (found ${JSON.stringify(issue.input).slice(0, 60)})` : '';
  return [{ path, message: issue.message.replace(/^Invalid (input|option): /, '') + found }];
}
