import { cloneDeep } from 'es-toolkit';
import get from 'es-toolkit/compat/get';
import set from 'es-toolkit/compat/set';
import { declaredAgent } from '../agents/resolve.js';
import { type Config, withPlugin } from '../config/schema.js';
import { idOf, type Kind } from '../store/names.js';
import type { Workspace } from '../store/workspace.js';
import { OBJECTIVE_NAMES } from '../training/settings.js';
import type { Run } from './request.js';
import { isSweep } from './sweep-runs.js';

type Places = Partial<Record<Kind | 'agent', string[]>>;

const IN_ARGUMENTS: Places = {
  agent: ['candidate', 'baseline', 'opponent', 'entrants', 'agents'],
  model: ['base'],
  dataset: ['dataset'],
  batch: ['batches'],
};

const IN_CONFIG: Places = {
  agent: ['kto_dataset.agents', 'sft_dataset.agents'],
  model: [
    ...['sft_model', 'champion', 'earlier_champions', 'kto_model', 'grpo_model'].map((key) => `use.${key}`),
    ...[...OBJECTIVE_NAMES, 'grpo'].flatMap((section) => [`${section}.base`, `${section}.extend`]),
  ],
  dataset: ['use.sft_dataset', 'use.kto_dataset'],
  batch: ['use.batch'],
};

/** A run with ids in place of names and prefixes, so that it means the same however things are named later. */
export function withIds<Any extends Run>(workspace: Workspace, run: Any): Any {
  const loaded = withPlugin(run.config);
  function resolved<Holder extends object>(original: Holder, places: Places): Holder {
    const holder = cloneDeep(original);
    for (const [kind, keys] of Object.entries(places) as [Kind | 'agent', string[]][]) {
      const one = (given: unknown): unknown => {
        if (typeof given !== 'string' || (kind === 'agent' && declaredAgent(loaded, given))) return given;
        return idOf(workspace, given, kind === 'agent' ? 'model' : kind);
      };
      for (const key of keys) {
        const given: unknown = get(holder, key);
        if (given) set(holder, key, Array.isArray(given) ? given.map(one) : one(given));
      }
    }
    return holder;
  }
  function inConfig<Part extends Partial<Config>>(part: Part): Part {
    const config = resolved(part, IN_CONFIG);
    for (const spec of Object.values(config.agents ?? {}))
      if (spec.type === 'checkpoint') spec.model = idOf(workspace, spec.model, 'model');
    return config;
  }
  const args = isSweep(run)
    ? { ...run.args, variants: run.args.variants.map(({ name, sections }) => ({ name, sections: inConfig(sections) })) }
    : resolved(run.args, IN_ARGUMENTS);
  return { ...run, config: inConfig(run.config), args };
}
