import { ownPartsOf } from '../agents/own-parts.js';
import type { LoadedConfig } from '../config/schema.js';
import { ruleSetOf } from '../labels/context.js';
import { digest } from '../lib/digest.js';
import type { Source } from '../store/sources.js';

/** By setting, a digest of each module that a config names. The config itself has only their paths. */
export function ownCodeOf(config: LoadedConfig): Record<string, string> {
  const specs = [
    ['sampling', config.sampling] as const,
    ...Object.entries(config.agents).map(([name, spec]) => [`agents.${name}`, spec] as const),
  ];
  const modules: [string, Pick<Source, 'content'>[] | undefined][] = [
    ['game.module', config.game.module ? config.plugin.sources : undefined],
    ['labels.rules', ruleSetOf(config).sources],
    ...specs.map(([key, spec]): (typeof modules)[number] => [`${key}.code`, ownPartsOf(spec).code?.files]),
  ];
  return Object.fromEntries(
    modules.flatMap(([key, files]) =>
      files?.length ? [[key, digest(files.map(({ content }) => content)).slice(0, 8)]] : [],
    ),
  );
}
