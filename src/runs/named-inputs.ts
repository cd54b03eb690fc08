import { cloneDeep } from 'es-toolkit';
import get from 'es-toolkit/compat/get';
import set from 'es-toolkit/compat/set';
import { declaredAgent } from '../agents/resolve.js';
import { type Config, withPlugin } from '../config/schema.js';
import { idOf, playerOf } from '../store/names.js';
import type { Workspace } from '../store/workspace.js';
import { OBJECTIVE_NAMES } from '../training/settings.js';
import type { Run } from './request.js';
import { isSweep } from './sweep-runs.js';

/** By what they may name, some keys. An agent is to play, and a player has played stored games. */
type Places = Record<'agent' | 'player' | 'model' | 'dataset' | 'batch', string[]>;

const IN_ARGUMENTS: Places = {
  agent: ['candidate', 'baseline', 'opponent', 'entrants'],
  player: ['agents'],
  model: ['base'],
  dataset: ['dataset'],
  batch: ['batches'],
};

const IN_CONFIG: Places = {
  agent: [],
  player: ['kto_dataset.agents', 'sft_dataset.agents'],
  model: [
    ...['sft_model', 'champion', 'earlier_champions', 'kto_model', 'grpo_model'].map((key) => `use.${key}`),
    ...[...OBJECTIVE_NAMES, 'grpo'].flatMap((section) => [`${section}.base`, `${section}.extend`]),
  ],
  dataset: ['use.sft_dataset', 'use.kto_dataset'],
  batch: ['use.batch'],
};

/** The models that a run names, other than as agents. */
export const modelsNamedBy = ({ config, args }: Run): unknown[] =>
  [...IN_CONFIG.model.map((key) => get(config, key)), ...IN_ARGUMENTS.model.map((key) => get(args, key))].flat();

/** A run with ids in place of names and prefixes, so that it means the same however things are named later. */
export async function withIds<Any extends Run>(workspace: Workspace, run: Any): Promise<Any> {
  const loaded = withPlugin(run.config);
  function meaningOf(kind: keyof Places, given: unknown): unknown {
    if (typeof given !== 'string') return given;
    if (kind !== 'agent' && kind !== 'player') return idOf(workspace, given, kind);
    if (declaredAgent(loaded, given)) return given;
    return kind === 'player' ? playerOf(workspace, given) : idOf(workspace, given, 'model');
  }
  async function resolved<Holder extends object>(original: Holder, places: Places): Promise<Holder> {
    const holder = cloneDeep(original);
    for (const [kind, keys] of Object.entries(places) as [keyof Places, string[]][]) {
      for (const key of keys.filter((each) => get(holder, each))) {
        const given: unknown = get(holder, key);
        const meant = await Promise.all([given].flat().map((each) => meaningOf(kind, each)));
        set(holder, key, Array.isArray(given) ? meant : meant[0]);
      }
    }
    return holder;
  }
  async function inConfig<Part extends Partial<Config>>(part: Part): Promise<Part> {
    const config = await resolved(part, IN_CONFIG);
    for (const spec of Object.values(config.agents ?? {}))
      if (spec.type === 'checkpoint') spec.model = idOf(workspace, spec.model, 'model');
    return config;
  }
  const config = await inConfig(run.config);
  if (!isSweep(run)) return { ...run, config, args: await resolved(run.args, IN_ARGUMENTS) };
  const variants = await Promise.all(
    run.args.variants.map(async ({ name, sections }) => ({ name, sections: await inConfig(sections) })),
  );
  return { ...run, config, args: { ...run.args, variants } };
}
