import { z } from 'zod';
import type { Game } from '../games/game.js';
import { serverSettings } from '../models/settings.js';
import { ownText } from '../settings/own-text.js';
import type { Cost } from '../stage/budget.js';
import { wordingSettings } from './wording.js';

const codeFields = {
  /** A module in TypeScript, JavaScript or Python, which answers each turn. */
  code: z.string().min(1).optional(),
  options: z.record(z.string(), z.json()).optional(),
};

export const samplingSettings = z.strictObject({
  temperature: z.number().min(0).max(2).default(1),
  top_p: z.number().gt(0).max(1).optional(),
  max_tokens: z.int().min(1).default(2048),
  answer_format: z.enum(['schema', 'tool', 'json', 'text']).default('schema'),
  timeout_s: z.number().gt(0).max(86_400).default(300),
  retry_for_s: z.number().min(0).default(300),
  extra_body: z.record(z.string(), z.json()).default({}),
  system_prompt: ownText.optional(),
  wording: wordingSettings.optional(),
  ...codeFields,
});

const variableName = z
  .string()
  .regex(/^[A-Z_][A-Z0-9_]*$/, 'expected the NAME of an environment variable, such as OPENAI_API_KEY, never a key');

/** Normalises an address, since it goes into the ids of an agent's games. */
export function normalAddress(address: string): string {
  if (!URL.canParse(address)) return address;
  const { origin, pathname } = new URL(address);
  return origin + pathname.replace(/\/+$/, '');
}

// A config is stored with its run, so a key must not hide in a URL either.
const address = z
  .url({ protocol: /^https?$/, error: 'expected a URL such as http://localhost:8000/v1' })
  .refine((url) => !/^\w+:\/\/[^/]*@|\?/.test(url), 'leave credentials and queries out of the URL: use api_key_env')
  .overwrite(normalAddress);

export const remoteSettings = z.strictObject({
  /** Dollars per million tokens. */
  price: z.strictObject({ input: z.number().min(0), output: z.number().min(0) }).optional(),
  max_concurrency: z.int().min(1).optional(),
  requests_per_minute: z.number().gt(0).optional(),
});

const remote = {
  ...samplingSettings.shape,
  ...remoteSettings.shape,
  model: z.string().min(1),
  /** Any name for the weights behind an address. makto cannot see them change. */
  revision: z.union([z.string().min(1), z.number().transform(String)], 'expected a name, such as v2').optional(),
};

/** Settings that decide how an agent is reached, not what it answers. */
export const OPERATIONAL = [
  'timeout_s',
  'retry_for_s',
  'api_key_env',
  'serving',
  'via',
  ...Object.keys(remoteSettings.shape),
];

export const agentSpec = z.discriminatedUnion(
  'type',
  [
    z.strictObject({ type: z.literal('openai'), ...remote, api_key_env: variableName.default('OPENAI_API_KEY') }),
    z.strictObject({
      type: z.literal('azure'),
      ...remote,
      api_key_env: variableName.default('AZURE_OPENAI_API_KEY'),
      endpoint_env: variableName.default('AZURE_OPENAI_ENDPOINT'),
      api_version_env: variableName.default('OPENAI_API_VERSION'),
    }),
    z.strictObject({
      type: z.literal('compatible'),
      ...remote,
      base_url: address,
      api_key_env: variableName.optional(),
    }),
    z.strictObject({
      type: z.literal('checkpoint'),
      ...samplingSettings.shape,
      model: z.string().min(1),
      serving: serverSettings.optional(),
    }),
    z.strictObject({
      type: z.literal('code'),
      ...codeFields,
      code: codeFields.code.unwrap(),
      timeout_s: samplingSettings.shape.timeout_s,
    }),
    z.strictObject({ type: z.literal('scripted'), script: z.string().min(1).default('sensible') }),
    z.strictObject({ type: z.literal('random') }),
    z.strictObject({ type: z.literal('human'), via: z.enum(['terminal', 'browser']).default('terminal') }),
  ],
  'expected one of openai, azure, compatible, checkpoint, code, scripted, random, human',
);
export type AgentSpec = z.infer<typeof agentSpec>;
export type RemoteSpec = Extract<AgentSpec, { type: 'openai' | 'azure' | 'compatible' }>;

export const isRemote = (spec: AgentSpec): spec is RemoteSpec => ['openai', 'azure', 'compatible'].includes(spec.type);

export function costOf(spec: AgentSpec, input: number, output: number): Cost {
  const price = isRemote(spec) ? spec.price : undefined;
  return { tokens: input + output, dollars: price ? (input * price.input + output * price.output) / 1e6 : 0 };
}

/** Agents that need no entry in a config. */
export const builtInAgents = ({ scripts }: Game): Record<string, AgentSpec> => ({
  random: { type: 'random' },
  human: { type: 'human', via: 'terminal' },
  ...Object.fromEntries(scripts.map((script) => [script, { type: 'scripted', script }])),
});
