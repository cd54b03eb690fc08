import { omit } from 'es-toolkit';
import { digest } from '../lib/digest.js';
import { InputError } from '../lib/errors.js';
import { readJson } from '../lib/json.js';
import { isHubId, type Model, resolveModel } from '../models/resolve.js';
import type { Learning, ServingSettings, Weights } from '../models/settings.js';
import { gpusFor } from '../runtime/gpus.js';
import { ownModels } from '../settings/own-models.js';
import { requestFile } from '../stage/run-files.js';
import type { OwnParts } from './own-parts.js';
import { ownPartsOf } from './own-parts.js';
import type { AgentConfig, AgentContext } from './settings.js';
import { type AgentSpec, builtInAgents, isRemote, normalAddress, OPERATIONAL } from './spec.js';

/** An agent whose identity is settled, before any server is started or key is read. */
export interface ResolvedAgent {
  name: string;
  spec: AgentSpec;
  model?: Model;
  /** Changes with whatever could change the agent's answers, and with nothing else. */
  fingerprint: string;
  /** Distinguishes agents of the same name. Missing where the name alone identifies the agent. */
  id?: string;
  own?: OwnParts;
  /** For a model in training: the policy version that plays, and whether its tokens are recorded. */
  version?: { number: number; weights: Weights | undefined; recorded: boolean; learning: Learning };
}

export const declaredAgent = ({ agents, plugin }: AgentConfig, name: string): AgentSpec | undefined =>
  new Map(Object.entries({ ...builtInAgents(plugin.game), ...agents })).get(name);

/** Whatever is not a declared agent is a model, played with the config's `sampling`. */
export const specOf = (config: AgentConfig, reference: string): AgentSpec =>
  declaredAgent(config, reference) ?? { type: 'checkpoint', model: reference, ...config.sampling };

/** The model that one of a run's own names stands for. Any other name stands for itself. */
export function meaningOf(config: AgentConfig, reference: string): string {
  const own = ownModels(config.use);
  const meant = own.has(reference) ? own.get(reference) : reference;
  if (!meant) {
    const how = ['kto', 'grpo'].includes(reference) ? `use.${reference}_model` : '--model or use.sft_model';
    throw new InputError(`The agent "${reference}" stands for a model of the run's own: name it with ${how}`);
  }
  return meant;
}

/** A reference is an agent in the config, a built-in one, one of the run's own models, or any other model. */
export async function resolveAgent(context: AgentContext, reference: string): Promise<ResolvedAgent> {
  const { config } = context;
  const meant = meaningOf(config, reference);
  const spec = specOf(config, meant);
  const model = spec.type === 'checkpoint' ? await modelOf(context, spec) : undefined;
  const declared = Object.hasOwn(config.agents, meant);
  const name = declaredAgent(config, meant) ? meant : (model as Model).name;
  const own = ownPartsOf(spec);
  const behaviour = { ...omit(spec as Record<string, unknown>, OPERATIONAL), ...own.identity };
  const vllm_args = spec.type === 'checkpoint' ? argumentsThatShapeAnswers(servingOf(config, spec).vllm_args) : [];
  const quantization = model?.quantization;
  const fingerprint = digest(name, addressInEnvironment(spec), {
    ...behaviour,
    ...(model && { model: model.checksum }),
    ...(vllm_args.length > 0 && { vllm_args }),
    ...(quantization && { quantization }),
  });
  // Other models have a digest of their weights in their names.
  const fromHub = model && model.name === meant && !context.workspace.manifest('models', meant);
  const id = declared || own.sources.length > 0 ? fingerprint : fromHub ? model.checksum : undefined;
  return { name, spec, model, own, fingerprint, id };
}

async function modelOf(context: AgentContext, spec: Extract<AgentSpec, { type: 'checkpoint' }>): Promise<Model> {
  const { engine, quantization } = servingOf(context.config, spec);
  // A worker that could not serve it must not download it first.
  if (isHubId(spec.model) && context.crew) await gpusFor(context, engine !== 'cpu');
  return { ...(await resolveModel(context, spec.model)), ...(quantization && { quantization }) };
}

/** For evaluations. A person, or a server with no `revision`, may have changed, so the games of other runs are reused only within a sweep. */
export async function resolveForTest(context: AgentContext, reference: string): Promise<ResolvedAgent> {
  const player = await resolveAgent(context, reference);
  const { spec, fingerprint } = player;
  const mayChange = spec.type === 'human' || (isRemote(spec) && spec.revision === undefined);
  // A run of format 1 has its games under the plain fingerprint.
  const stored = readJson<{ format?: number }>(requestFile(context.workspace, context.runId));
  return mayChange && (!stored || stored.format)
    ? { ...player, fingerprint: digest(fingerprint, context.sweepId ?? context.runId) }
    : player;
}

export function servingOf({ serving }: AgentConfig, spec: Extract<AgentSpec, { type: 'checkpoint' }>): ServingSettings {
  return { ...serving, ...spec.serving };
}

/** These vLLM arguments affect speed and capacity, but not the answers. */
const CAPACITY =
  /^--(no-)?(gpu-memory-utilization|max-model-len|max-num-|enforce-eager|swap-space|cpu-offload-gb|enable-prefix-caching|enable-chunked-prefill|\w+-parallel-size|(enable|disable)-log|uvicorn-|download-dir)/;

function argumentsThatShapeAnswers(args: string[]): string[] {
  let kept = true;
  return args.filter((arg) => {
    if (arg.startsWith('--')) kept = !CAPACITY.test(arg.replaceAll('_', '-'));
    return kept;
  });
}

export function addressInEnvironment(spec: AgentSpec): string | undefined {
  const variable = spec.type === 'azure' ? spec.endpoint_env : spec.type === 'openai' ? 'OPENAI_BASE_URL' : '';
  const address = process.env[variable]?.trim();
  return address ? normalAddress(address) : undefined;
}
