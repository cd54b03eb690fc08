import { isEqual, omit, pickBy } from 'es-toolkit';
import { z } from 'zod';
import type { Settings } from '../config/paths.js';
import type { Config } from '../config/schema.js';
import { sweepSettings, variantsOf } from '../config/sweep.js';
import { InputError, isExpected } from '../lib/errors.js';
import { validate } from '../lib/validate.js';
import { name } from '../settings/fields.js';

/** A sweep with nothing left to look up. A variant holds only the sections in which it differs from the sweep's config. */
export interface Sweep {
  variants: { name: string; sections: Partial<Config> }[];
  seeds: number[];
  baseline: string;
}

/** `variants` is given only by a sweep that goes on. The others are in place of the config's `sweep` settings. */
export const sweepArguments = sweepSettings.pick({ vary: true, seeds: true, baseline: true }).extend({
  variants: z.array(z.strictObject({ name, sections: z.record(z.string(), z.unknown()) })).optional(),
});

/** `load` gives the config with some changes. Each variant is loaded afresh, since defaults depend on other settings. */
export function resolveSweep(
  config: Config,
  given: z.infer<typeof sweepArguments>,
  load: (changes: Settings) => Config,
): Sweep {
  const own = config.sweep ?? validate(sweepSettings, {}, 'sweep');
  const seeds = given.seeds ?? own.seeds ?? [config.seed];
  const listed =
    given.variants?.map(({ name, sections }) => ({ name, changes: sections })) ??
    variantsOf({ ...own, vary: { ...own.vary, ...given.vary }, seeds });
  const variants = listed.map(({ name, changes }) => {
    try {
      const sections = pickBy(checked(load(changes), changes), (section, key) => !isEqual(section, config[key]));
      return { name, sections: omit(sections, ['sweep']) };
    } catch (error) {
      if (isExpected(error)) error.message = error.message.replace(/^(option: )?/gm, () => `variant "${name}": `);
      throw error;
    }
  });
  for (const [index, { name, sections }] of variants.entries()) {
    const twin = variants.slice(0, index).find((other) => other.name === name || isEqual(other.sections, sections));
    if (twin) throw new InputError(`The variants "${twin.name}" and "${name}" are the same: leave one out`);
  }
  const names = variants.map(({ name }) => name);
  const baseline = given.baseline ?? own.baseline ?? (names[0] as string);
  if (!names.includes(baseline))
    throw new InputError(
      `baseline: there is no variant "${baseline}"; choose from ${names.map((name) => `"${name}"`).join(', ')}`,
    );
  return { variants, seeds, baseline };
}

function checked(config: Config, changes: Settings): Config {
  if ('seed' in changes) throw new InputError('seed: every variant runs on every seed: list them in --seeds');
  const [person] = Object.entries(config.agents).find(([, { type }]) => type === 'human') ?? [];
  if (person) throw new InputError(`agents.${person}: a sweep runs unattended, so it cannot seat a person`);
  return config;
}
