import { basename } from 'node:path';
import { isEqual, range } from 'es-toolkit';
import { LRUCache } from 'lru-cache';
import { digest } from '../lib/digest.js';
import { CodeFailed } from '../lib/errors.js';
import type { GamePlugin } from '../plugins/plugin.js';
import type { PythonSettings } from '../runtime/hosted-python.js';
import type { Installer } from '../runtime/install.js';
import { loadOwnModule } from '../runtime/own-module.js';
import type { GameConfig } from '../settings/game.js';
import { sourcesIn } from '../store/sources.js';
import { effectOf } from './actions.js';
import { EnvironmentHost } from './host.js';
import { Instance } from './instance.js';
import { EnvironmentMatch } from './match.js';
import { PACKAGES, pythonFor } from './packages.js';
import { environmentSettings, type Setup } from './settings.js';

/** Raised whenever the same environment, seed and answers would give other prompts or another game. */
const VERSION = 1;

type Environment = GamePlugin & GameConfig['plugin'];

/** So that the stages of a run share their processes. */
const loaded = new LRUCache<string, { plugin: Environment; hosts: EnvironmentHost[] }>({
  max: 16,
  dispose({ hosts }) {
    for (const host of hosts) host.stop();
  },
});

export function environmentPlugin(setup: Setup, settings: PythonSettings): Environment {
  const module = setup.library === 'module' ? loadOwnModule(setup.name) : undefined;
  const revision = digest(VERSION, setup.library === 'module' ? module?.revision : PACKAGES[setup.library]);
  const key = digest(setup, settings, revision);
  const known = loaded.get(key);
  if (known) return known.plugin;

  let found = settings.interpreter;
  const python = async (installer: Installer = { note: console.error }): Promise<string> => {
    found ??= await pythonFor(setup.library, installer);
    return found;
  };
  const hosts = range(settings.processes).map(() => new EnvironmentHost({ ...settings, setup, module, python }));
  const name = module ? basename(setup.name, '.py') : setup.name;
  const sides = setup.players === 1 ? ['player'] : range(setup.players).map((player) => `player_${player}`);
  let started = 0;
  const nextHost = (): EnvironmentHost => hosts[started++ % hosts.length] as EnvironmentHost;
  const plugin: Environment = {
    revision,
    sources: sourcesIn('game.module', module?.files ?? []),
    effectOf,
    install: async (installer) => void (await python(installer)),
    game: {
      name,
      version: VERSION,
      settings: environmentSettings,
      sides,
      scripts: [],
      describe: () => ({ board: name, language: 'en', wording: name }),
      start(options, seed) {
        const { arguments: given = setup.arguments } = options as Partial<Setup>;
        if (!isEqual(given, setup.arguments))
          throw new CodeFailed(`this game of ${name} was played with other game.arguments: ${JSON.stringify(given)}`);
        return new EnvironmentMatch(name, sides, new Instance(name, nextHost(), seed));
      },
    },
  };
  loaded.set(key, { plugin, hosts });
  return plugin;
}
