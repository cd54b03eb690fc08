import { readdirSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { cloneDeep, isPlainObject } from 'es-toolkit';
import get from 'es-toolkit/compat/get';
import set from 'es-toolkit/compat/set';
import { InputError } from '../lib/errors.js';
import { packagePath } from '../lib/package.js';
import { type Path, validate } from '../lib/validate.js';
import { readYamlFile } from '../lib/yaml-file.js';
import { configSchema } from './check.js';
import { anchorPaths, pluginIn, type Settings } from './paths.js';
import { BUILT_IN_PLUGINS } from './plugins.js';
import type { Config } from './schema.js';

interface Source {
  settings: Settings;
  where(path: Path): string;
}

/**
 * Loads a config from a file, a shipped name or an object. `defaults` fill what it leaves out, and
 * `overrides`, keyed by dotted path, replace what it says. Paths come out absolute.
 */
export function loadConfig(reference: string | Settings, overrides: Settings = {}, defaults: Settings = {}): Config {
  const source =
    typeof reference === 'string'
      ? readConfigFile(locate(reference))
      : { settings: cloneDeep(reference), where: () => 'config' };
  const settings = { ...defaults, ...source.settings };
  for (const [path, value] of Object.entries(overrides)) set(settings, path, cloneDeep(value));
  anchorPaths(settings, process.cwd());
  applyPlugin(settings);
  const overridden = (path: Path): boolean =>
    Object.keys(overrides).some(
      (key) => `${path.join('.')}.`.startsWith(`${key}.`) || key.startsWith(`${path.join('.')}.`),
    );
  return validate(configSchema, settings, (path) => (overridden(path) ? 'option' : source.where(path)));
}

/** Reads the files that the game's settings name, and fills in the defaults that depend on the game. */
function applyPlugin(settings: Settings): void {
  const { settingFiles = {}, ruleSets = {}, balancePresets = {} } = pluginIn(settings) ?? {};
  for (const [key, read] of Object.entries(settingFiles)) {
    const path = get(settings, ['game', key]);
    if (typeof path === 'string') set(settings, ['game', key], read(path));
  }
  for (const [section, key, choices] of [
    ['labels', 'rules', settings.objective === 'dpo' ? { counterfactual: null } : ruleSets],
    ['kto_dataset', 'balance', balancePresets],
  ] as const) {
    const [[first], given] = [Object.keys(choices), settings[section] ?? {}];
    // Anything else is left for the schema to refuse.
    if (first && isPlainObject(given)) settings[section] = { ...given, [key]: given[key] ?? first };
  }
}

function locate(reference: string): string {
  if (statSync(reference, { throwIfNoEntry: false })?.isFile()) return resolve(reference);
  const shipped = readdirSync(packagePath('configs')).flatMap((file) => /^(.*)\.yaml$/.exec(file)?.[1] ?? []);
  if (shipped.includes(reference)) return packagePath('configs', `${reference}.yaml`);
  throw new InputError(
    `${reference}: there is no such file, nor a shipped config of that name (${shipped.join(', ')})`,
  );
}

function readConfigFile(file: string): Source {
  const { value, where } = readYamlFile(file);
  if (!isPlainObject(value)) throw new InputError(`${file}: expected settings, written as "key: value"`);
  const [foreign] = BUILT_IN_PLUGINS.flatMap(({ foreignConfig }) => foreignConfig?.(value) ?? []);
  const settings = foreign ? validate(foreign, value, where) : value;
  anchorPaths(settings, dirname(file));
  return { settings, where };
}
