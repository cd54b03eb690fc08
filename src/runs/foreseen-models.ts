import { uniq } from 'es-toolkit';
import { specOf } from '../agents/resolve.js';
import type { LoadedConfig } from '../config/schema.js';
import { type Outline, outlineOf } from '../models/outline.js';
import type { Workspace } from '../store/workspace.js';
import { neededModels, startOf } from './needed-models.js';
import type { Run } from './request.js';
import { isPlaceholder, type Step, stepsOf } from './steps.js';

/** The models of a run, those that it has yet to train among them. `config` may be the run's with some changes. */
export interface ForeseenModels {
  /** Those that the steps need, and that exist already. */
  given: Outline[];
  playing(config: LoadedConfig, agent: string): Outline;
  trainedIn(config: LoadedConfig, step: Step): Outline;
}

export async function foreseeModels(workspace: Workspace, run: Run, steps: Step[]): Promise<ForeseenModels> {
  const references = uniq(neededModels(run, stepsOf(run)).map(({ reference }) => reference));
  const known = new Map<string, Outline>();
  for (const reference of references) known.set(reference, await outlineOf(workspace, reference));

  const stored = (reference: string): Outline =>
    known.get(reference) ?? { shape: undefined, checkpoint: reference, base: reference };
  const child = (name: string, { shape }: Outline, base: string | null | undefined): Outline => ({
    shape,
    checkpoint: name,
    base: base ?? name,
  });

  function playing(config: LoadedConfig, agent: string): Outline {
    const { use, sft, grpo, generations, objective } = config;
    const fromPlay = (parent: Outline): Outline => child(agent, parent, config[objective].lora && parent.base);
    const spec = specOf(config, agent);
    if (spec.type === 'checkpoint' && spec.model !== agent) return playing(config, spec.model);
    if (agent === 'sft') {
      const given = use.sft_model ?? grpo?.base;
      const start = stored(typeof sft.base === 'string' ? sft.base : '');
      return given ? stored(given) : child(agent, start, sft.lora && start.base);
    }
    const first = (): Outline => (use.champion ? stored(use.champion) : playing(config, 'sft'));
    if (agent === 'champion') return generations && generations > 1 ? fromPlay(first()) : first();
    if (isPlaceholder.champion(agent)) return fromPlay(first());
    if (agent === 'kto') return use.kto_model ? stored(use.kto_model) : fromPlay(first());
    if (isPlaceholder.learner(agent)) return child(agent, first(), null);
    if (agent !== 'grpo') return stored(agent);
    // Its adapter applies to its parent's merged checkpoint.
    return use.grpo_model ? stored(use.grpo_model) : child(agent, first(), grpo?.lora && first().checkpoint);
  }

  return {
    given: uniq(neededModels(run, steps).map(({ reference }) => stored(reference))),
    playing,
    trainedIn(config, step) {
      const start = startOf(run, step);
      return start ? stored(start.reference) : playing(config, 'champion');
    },
  };
}
