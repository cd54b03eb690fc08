import { existsSync, readdirSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import { attempt, cloneDeep, isPlainObject } from 'es-toolkit';
import get from 'es-toolkit/compat/get';
import set from 'es-toolkit/compat/set';
import { namesModule } from '../labels/own-rules.js';
import { InputError } from '../lib/errors.js';
import { packagePath } from '../lib/package.js';
import { type Path, validate } from '../lib/validate.js';
import { readYamlFile } from '../lib/yaml-file.js';
import type { GamePlugin } from '../plugins/plugin.js';
import { namesFile } from '../settings/own-text.js';
import { configSchema } from './check.js';
import { BUILT_IN_PLUGINS, findPlugin } from './plugins.js';
import type { Config } from './schema.js';

type Settings = Record<string, unknown>;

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
  for (const [path, value] of Object.entries(overrides)) set(settings, path, value);
  anchorPaths(settings, process.cwd());
  applyPlugin(settings);
  const overridden = (path: Path): boolean =>
    Object.keys(overrides).some(
      (key) => `${path.join('.')}.`.startsWith(`${key}.`) || key.startsWith(`${path.join('.')}.`),
    );
  return validate(configSchema, settings, (path) => (overridden(path) ? 'option' : source.where(path)));
}

const pluginIn = ({ game }: Settings): GamePlugin | undefined => findPlugin(isPlainObject(game) ? game : {});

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

const absolute = (path: string, folder: string): string => resolve(folder, path.replace(/^~(?=\/|$)/, homedir()));

/** A model is a path only if it looks like one or something is there; otherwise it is an id. */
export const anchorModel = (model: string, folder: string): string =>
  /^[.~]/.test(model) || ['config.json', 'adapter_config.json'].some((name) => existsSync(resolve(folder, model, name)))
    ? absolute(model, folder)
    : model;

/** Paths in a file are relative to that file. */
function anchorPaths(settings: Settings, folder: string): void {
  for (const key of ['records', 'sft_dataset.mix', 'kto_dataset.mix']) {
    const paths = get(settings, key);
    if (paths)
      set(
        settings,
        key,
        [paths].flat().map((path) => (typeof path === 'string' && path ? absolute(path, folder) : path)),
      );
  }
  const anchor = (key: string): void => {
    const path = get(settings, ['game', key]);
    if (typeof path === 'string' && path) set(settings, ['game', key], absolute(path, folder));
  };
  anchor('module');
  // An option may yet choose another game than the file does, so a module that fails to load is no error so far.
  for (const plugin of get(settings, 'game.module') ? [attempt(() => pluginIn(settings))[1]] : BUILT_IN_PLUGINS)
    for (const key of Object.keys(plugin?.settingFiles ?? {})) anchor(key);
  const agents = [['sampling'], ...Object.keys(settings.agents ?? {}).map((name) => ['agents', name])];
  const files: [key: string[], isFile: (given: string) => boolean][] = [
    [['labels', 'rules'], namesModule],
    [['verification', 'rubric'], namesFile],
    ...agents.flatMap((agent): typeof files => [
      [[...agent, 'system_prompt'], namesFile],
      [[...agent, 'wording'], Boolean],
      [[...agent, 'code'], Boolean],
    ]),
  ];
  for (const [key, isFile] of files) {
    const given = get(settings, key);
    if (typeof given === 'string' && isFile(given)) set(settings, key, absolute(given, folder));
  }
  const checkpoints = Object.entries(settings.agents ?? {}).filter(([, agent]) => agent?.type === 'checkpoint');
  for (const key of [
    ['sft', 'base'],
    ['grpo', 'base'],
    ['use', 'grpo_model'],
    ['use', 'sft_model'],
    ['use', 'champion'],
    ['use', 'kto_model'],
    ...Object.keys(get(settings, 'use.earlier_champions') ?? []).map((index) => ['use', 'earlier_champions', index]),
    ...checkpoints.map(([name]) => ['agents', name, 'model']),
  ]) {
    const model = get(settings, key);
    if (typeof model === 'string') set(settings, key, anchorModel(model, folder));
  }
  for (const key of [
    ['serving', 'python'],
    ['python', 'interpreter'],
    ...checkpoints.map(([name]) => ['agents', name, 'serving', 'python']),
  ]) {
    const python = get(settings, key);
    if (typeof python === 'string' && python.includes('/')) set(settings, key, absolute(python, folder));
  }
}
