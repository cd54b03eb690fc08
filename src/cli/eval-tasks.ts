import { loadConfig } from '../config/load.js';
import { InputError } from '../lib/errors.js';
import { given, type Options } from './options.js';
import { requestFor, startRun } from './start.js';

/** Holds the standard suite and the default of each option. */
const DEFAULTS = 'explorer-eval';

type TaskOptions = Options &
  Partial<
    Record<'tasks' | 'model' | 'baseUrl' | 'apiKeyEnv' | 'mode' | 'reasoningEffort' | 'systemPrompt' | 'out', string> &
      Record<'rollouts' | 'parallel' | 'temperature' | 'topP' | 'maxResponseLength' | 'trajectoryTimeout', number> & {
        price: object;
      }
  >;

export async function startTaskEvaluation(agent: string | undefined, options: TaskOptions): Promise<void> {
  const { config = DEFAULTS, model, baseUrl, apiKeyEnv, price, rollouts, out } = options;
  const sampling = given({
    temperature: options.temperature,
    top_p: options.topP,
    max_tokens: options.maxResponseLength,
  });
  const flags: Record<string, unknown> = given({
    'game.tasks': options.tasks,
    'game.validation_mode': options.mode,
    'game.system_prompt': options.systemPrompt,
    'game.max_response_length': options.maxResponseLength,
    'game.trajectory_timeout': options.trajectoryTimeout,
    'evaluation.concurrency': options.parallel,
    'sampling.extra_body.reasoning_effort': options.reasoningEffort,
    ...Object.fromEntries(Object.entries(sampling).map(([key, value]) => [`sampling.${key}`, value])),
  });
  // Nothing is trained, so training tasks need no cap.
  flags['game.mode'] = 'single';
  const loaded = loadConfig(config, { ...options.set, ...flags });
  if (agent && agent in loaded.agents && (Object.keys(sampling).length > 0 || options.reasoningEffort))
    throw new InputError(`Agent "${agent}" has sampling settings of its own: change them under agents.${agent}`);
  if (model) {
    const endpoint = given({ model, base_url: baseUrl, api_key_env: apiKeyEnv, price });
    const type = baseUrl ? 'compatible' : 'openai';
    flags.agents = { ...loaded.agents, [model]: { ...loaded.sampling, type, ...endpoint } };
  }
  const args = given({ candidate: model ?? agent, rollouts, out });
  await startRun(await requestFor('evaluateTasks', { ...options, config }, args, flags), options);
}
