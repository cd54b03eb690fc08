import type OpenAI from 'openai';
import type { JsonSchema } from '../games/game.js';
import type { Request } from './agent.js';
import type { RemoteSpec } from './spec.js';

export type Body = OpenAI.ChatCompletionCreateParamsNonStreaming;

/** Reasoning models refuse these; a request is still meaningful without them. */
const DISPENSABLE = ['max_tokens', 'temperature', 'top_p', 'seed'];

/** Makes vLLM's grammar that of the CPU server, which the trainer replays. */
const FIXED_LAYOUT = { 'x-guidance': { whitespace_flexible: false, key_separator: ': ', item_separator: ', ' } };

/** How each `answer_format` asks for an answer that has a schema. */
const FORMATS: Record<RemoteSpec['answer_format'], (schema: JsonSchema) => Partial<Body>> = {
  schema: (schema) => ({
    response_format: { type: 'json_schema', json_schema: { name: 'answer', strict: true, schema } },
  }),
  tool: (parameters) => ({
    tools: [{ type: 'function', function: { name: 'answer', description: 'Give your answer.', parameters } }],
    tool_choice: { type: 'function', function: { name: 'answer' } },
  }),
  json: () => ({ response_format: { type: 'json_object' } }),
  text: () => ({}),
};

export const schemaIn = ({ response_format: format }: Body): string | null =>
  format?.type === 'json_schema' ? JSON.stringify(format.json_schema.schema) : null;

/** Words requests for one endpoint, without the parameters that it has refused. */
export class RequestBodies {
  readonly #unsupported = new Set<string>();

  constructor(
    private readonly spec: RemoteSpec,
    /** Whether the trainer needs each reply's tokens. */
    private readonly recorded: boolean,
  ) {}

  of({ messages, schema, seed, max_tokens: allowed = Infinity }: Request): Body {
    const { model, temperature, top_p, answer_format, extra_body } = this.spec;
    const max_tokens = Math.min(this.spec.max_tokens, allowed);
    const optional = Object.entries({ temperature, top_p, max_tokens, seed }).filter(
      ([key]) => !this.#unsupported.has(key),
    );
    return {
      model,
      messages,
      ...Object.fromEntries(optional),
      ...(this.#unsupported.has('max_tokens') && { max_completion_tokens: max_tokens }),
      ...(schema && FORMATS[answer_format](this.recorded ? { ...schema, ...FIXED_LAYOUT } : schema)),
      ...(this.recorded && { logprobs: true, return_token_ids: true }),
      ...extra_body,
    };
  }

  /** False if the parameter is needed, is the user's own, or was not in the body that was refused. */
  leaveOut(parameter: string, refused: Body): boolean {
    if (!DISPENSABLE.includes(parameter) || !(parameter in refused) || parameter in this.spec.extra_body) return false;
    this.#unsupported.add(parameter);
    return true;
  }
}
