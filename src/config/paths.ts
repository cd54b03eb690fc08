import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { attempt, isPlainObject } from 'es-toolkit';
import get from 'es-toolkit/compat/get';
import set from 'es-toolkit/compat/set';
import { namesModule } from '../labels/own-rules.js';
import type { GamePlugin } from '../plugins/plugin.js';
import { namesFile } from '../settings/own-text.js';
import { BUILT_IN_PLUGINS, findPlugin } from './plugins.js';

/** A config that has not been checked yet. */
export type Settings = Record<string, unknown>;

export const pluginIn = ({ game }: Settings): GamePlugin | undefined => findPlugin(isPlainObject(game) ? game : {});

const absolute = (path: string, folder: string): string => resolve(folder, path.replace(/^~(?=\/|$)/, homedir()));

/** A model is a path only if it looks like one or something is there; otherwise it is an id. */
export const anchorModel = (model: string, folder: string): string =>
  /^[.~]/.test(model) || ['config.json', 'adapter_config.json'].some((name) => existsSync(resolve(folder, model, name)))
    ? absolute(model, folder)
    : model;

/** Paths in a file are relative to that file. */
export function anchorPaths(settings: Settings, folder: string): void {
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
    [['study', 'consent'], namesFile],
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
  if (isPlainObject(settings.sweep)) anchorVariants(settings.sweep, folder);
}

function anchorVariants({ variants, vary }: Settings, folder: string): void {
  const anchored = (key: string, value: unknown): unknown => {
    const alone = set({}, key, value);
    anchorPaths(alone, folder);
    return get(alone, key);
  };
  for (const changes of Object.values(isPlainObject(variants) ? variants : {}).filter(isPlainObject))
    for (const [key, value] of Object.entries(changes)) changes[key] = anchored(key, value);
  if (!isPlainObject(vary)) return;
  for (const [key, values] of Object.entries(vary))
    if (Array.isArray(values)) vary[key] = values.map((value) => anchored(key, value));
}
