import { omit } from 'es-toolkit';
import { gameOf } from '../config/games.js';
import type { Config } from '../config/schema.js';
import { digest } from '../digest.js';
import { InputError } from '../errors.js';
import { type Model, resolveModel } from '../models/resolve.js';
import type { StageContext } from '../runs/context.js';
import { ownModels } from './own-models.js';
import { type AgentSpec, builtInAgents, OPERATIONAL } from './spec.js';

/** An agent whose identity is settled, before any server is started or key is read. */
export interface Entrant {
  name: string;
  spec: AgentSpec;
  model?: Model;
  /** Changes with whatever could change the agent's answers, and with nothing else. */
  fingerprint: string;
  /** For a model in training: which of its weights play, and whether their tokens are recorded. */
  version?: { weights: number; served_as: string | undefined; recorded: boolean };
}

export const declaredAgent = ({ agents, game }: Config, name: string): AgentSpec | undefined =>
  new Map(Object.entries({ ...builtInAgents(gameOf(game)), ...agents })).get(name);

/** Whatever is not a declared agent is a model, played with the config's `sampling`. */
export const specOf = (config: Config, reference: string): AgentSpec =>
  declaredAgent(config, reference) ?? { type: 'checkpoint', model: reference, ...config.sampling };

/** The model that one of a run's own names stands for. Any other name stands for itself. */
export function meaningOf(config: Config, reference: string): string {
  const own = ownModels(config.use);
  const meant = own.has(reference) ? own.get(reference) : reference;
  if (!meant) {
    const how = ['kto', 'grpo'].includes(reference) ? `use.${reference}_model` : '--model or use.sft_model';
    throw new InputError(`The agent "${reference}" stands for a model of the run's own: name it with ${how}`);
  }
  return meant;
}

/** A reference is an agent in the config, a built-in one, one of the run's own models, or any other model. */
export async function resolveEntrant(context: StageContext, reference: string): Promise<Entrant> {
  const { config } = context;
  const meant = meaningOf(config, reference);
  const spec = specOf(config, meant);
  const model = spec.type === 'checkpoint' ? await resolveModel(context, spec.model) : undefined;
  const name = declaredAgent(config, meant) ? meant : (model as Model).name;
  const behaviour = omit(spec as Record<string, unknown>, OPERATIONAL);
  return {
    name,
    spec,
    model,
    fingerprint: digest(name, addressInEnvironment(spec), { ...behaviour, ...(model && { model: model.weights }) }),
  };
}

function addressInEnvironment(spec: AgentSpec): string | undefined {
  if (spec.type === 'azure') return process.env[spec.endpoint_env];
  return spec.type === 'openai' ? process.env.OPENAI_BASE_URL : undefined;
}
