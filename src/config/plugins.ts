import { omit, uniq } from 'es-toolkit';
import { z } from 'zod';
import { environmentPlugin } from '../environments/plugin.js';
import { environmentSettings, setupOf } from '../environments/settings.js';
import type { Importer } from '../exchange/import.js';
import { InputError } from '../lib/errors.js';
import { chosenBy } from '../lib/validate.js';
import * as registered from '../plugins/index.js';
import type { GamePlugin } from '../plugins/plugin.js';
import type { PythonSettings } from '../runtime/hosted-python.js';
import { pythonSettings } from '../runtime/hosted-python.js';
import { isPython } from '../runtime/own-module.js';
import type { GameConfig, GameSection } from '../settings/game.js';
import { loadOwnGame } from './own-game.js';

const DEFAULT_PLUGIN = registered.default;
export const BUILT_IN_PLUGINS: GamePlugin[] = uniq([DEFAULT_PLUGIN, ...Object.values(registered)]);
export const BUILT_IN_GAMES = BUILT_IN_PLUGINS.map(({ game }) => game.name);

export type LoadedPlugin = GamePlugin & GameConfig['plugin'];

export const builtInPlugin = (name: unknown): GamePlugin | undefined =>
  BUILT_IN_PLUGINS.find(({ game }) => game.name === name);

type Unchecked = Record<string, unknown>;

const modulePath = ({ module }: Unchecked): string | undefined => (typeof module === 'string' && module) || undefined;

const isEnvironment = (section: Unchecked): boolean =>
  'textarena' in section || 'gem' in section || isPython(modulePath(section) ?? '');

/** The plug-in that a `game` section names, which need not have been checked yet. */
export function findPlugin(section: Unchecked, python = pythonSettings.parse({})): LoadedPlugin | undefined {
  const module = modulePath(section);
  if (isEnvironment(section)) {
    const { data } = environmentSettings.safeParse(omit(section, ['name', 'module']));
    return data && environmentPlugin(setupOf(data, module), python);
  }
  if (module) return loadOwnGame(module);
  const plugin = builtInPlugin(section.name ?? DEFAULT_PLUGIN.game.name);
  return plugin && { ...plugin, revision: plugin.game.version };
}

export const pluginOf = (section: GameSection, python?: PythonSettings): LoadedPlugin =>
  findPlugin(section, python) as LoadedPlugin;

export const titleOf = ({ title, game }: GamePlugin): string => title ?? game.name;

export const lacksHook = ({ game }: GamePlugin, hook: keyof GamePlugin, what: string): string =>
  `${what} is for ${BUILT_IN_PLUGINS.filter((plugin) => plugin[hook])
    .map(titleOf)
    .join(' and ')} only, and game.name is ${game.name}`;

export function requireHook<Hook extends keyof GamePlugin>(
  plugin: GamePlugin,
  hook: Hook,
  what: string,
): NonNullable<GamePlugin[Hook]> {
  if (!plugin[hook]) throw new InputError(lacksHook(plugin, hook, what));
  return plugin[hook];
}

/** Records say which game they are of, so those of the default game can be imported under any config. */
export const importerOf = ({ importer }: GamePlugin): Importer => (importer ?? DEFAULT_PLUGIN.importer) as Importer;

export function gameOfWording(wording: string | undefined): { name: string; title?: string } {
  const listed = wording ? BUILT_IN_PLUGINS.find(({ wordings }) => wordings?.includes(wording)) : DEFAULT_PLUGIN;
  const name = listed?.game.name ?? String(wording).replace(/_(full|terse)$/, '');
  return { name, title: builtInPlugin(name)?.title };
}

export const gameSection = z.looseObject({ name: z.string().optional(), module: z.string().min(1).optional() }).pipe(
  chosenBy<GameSection>((section) => {
    const sources = ['module', 'textarena', 'gem'].filter((key) => key in section);
    if (sources.length > 1) return z.never(`give only one of ${sources.join(' and ')}`);
    const [module, game] = [modulePath(section), findPlugin(section)?.game];
    if (!game && isEnvironment(section))
      return z.preprocess(() => omit(section, ['name', 'module']), environmentSettings);
    if (!game)
      return z.looseObject({
        name: z.enum(BUILT_IN_GAMES, `expected ${BUILT_IN_GAMES.join(', ')}, or else give module, textarena or gem`),
      });
    if (module && builtInPlugin(game.name))
      throw new InputError(`${module}: the name "${game.name}" is that of a built-in game: choose another`);
    return z
      .preprocess((section) => omit(section as GameSection, ['name', 'module']), game.settings)
      .transform((settings) => ({ name: game.name, ...(module ? { module } : {}), ...(settings as object) }));
  }),
);
