import type { Decision } from '../games/game.js';
import { InputError } from '../lib/errors.js';
import { defectOf, type Prompt } from './agent.js';
import { Endpoint, type EndpointContext } from './endpoint.js';
import type { RemoteSpec } from './spec.js';

/** A request just like those that an agent will be sent. */
export interface Trial extends Prompt {
  /** Why an answer would be of no use. */
  problemWith(text: string): string | undefined;
  /** Whether the game copes with a prompt that leaves less than `max_tokens` of the context. */
  mayOverflow?: boolean;
}

export const trialOf = (decision: Decision): Trial => ({
  messages: decision.messages(),
  schema: decision.schema(),
  problemWith: (text) => (decision.parse(text) as { problem?: string }).problem,
  mayOverflow: decision.giveUp !== undefined,
});

/**
 * Sends trials until one is answered, and throws if none is. Returns why that answer could not be read, if it could not:
 * one answer is too few to refuse an agent for.
 */
export async function tryEndpoint(
  name: string,
  spec: RemoteSpec,
  context: EndpointContext,
  trials: Trial[],
): Promise<string | undefined> {
  const endpoint = new Endpoint(name, spec, { ...context, sampleTurns: async () => trials });
  let trouble = '';
  for (const trial of trials) {
    const reply = await endpoint.complete({ ...trial, seed: 0, halt: context.signal });
    if (reply.status === 'overflow') {
      if (trial.mayOverflow) return undefined;
      trouble ||= `the prompt and max_tokens (${reply.max_tokens}) exceed its context (${reply.window ?? 'unstated'} tokens): ${reply.cause}`;
    } else if (reply.status !== 'answered') trouble = reply.cause ?? reply.status;
    else if (defectOf(reply)) trouble = defectOf(reply) as string;
    else return trial.problemWith(reply.text);
  }
  throw new InputError(`Agent "${name}" answered none of the requests that it was tried with: ${trouble}.`);
}
