import { z } from 'zod';
import { InputError } from '../errors.js';
import type { Reply, Sample, Usage } from './agent.js';

const text = z.string().nullish().catch(null);
const count = z.int32().min(0).nullish().catch(null);
const tokens = z.array(z.number()).nullish().catch(null);
const toolCalls = z
  .array(z.object({ function: z.object({ arguments: z.string() }) }))
  .nullish()
  .catch(null);
const choice = z.object({
  finish_reason: text,
  message: z
    .object({ content: text, refusal: text, reasoning: text, reasoning_content: text, tool_calls: toolCalls })
    .nullish(),
  token_ids: tokens,
  logprobs: z
    .object({ content: z.array(z.object({ logprob: z.number() })) })
    .nullish()
    .catch(null),
});

/** What is read of a chat completion. Servers differ in the rest. */
export const completion = z.object({
  model: text,
  choices: z.tuple([choice], z.unknown()),
  prompt_token_ids: tokens,
  usage: z.object({ prompt_tokens: count, completion_tokens: count }).nullish(),
});
type Completion = z.infer<typeof completion>;

export function replyOf({ choices: [{ finish_reason, message }] }: Completion, usage: Usage, sample?: Sample): Reply {
  if (finish_reason === 'content_filter' || message?.refusal) return { status: 'filtered', usage };
  return {
    status: 'answered',
    text: message?.tool_calls?.[0]?.function.arguments ?? message?.content ?? '',
    reasoning: message?.reasoning ?? message?.reasoning_content ?? undefined,
    cut_short: finish_reason === 'length',
    usage,
    sample,
  };
}

export function sampleOf(
  { prompt_token_ids: prompt_ids, choices: [{ token_ids: completion_ids, logprobs, finish_reason }] }: Completion,
  about: Pick<Sample, 'weights' | 'schema'>,
): Sample {
  if (!prompt_ids || !completion_ids || logprobs?.content.length !== completion_ids.length)
    throw new InputError('The server gave no token ids with log-probabilities, which training needs: upgrade vLLM');
  return {
    ...about,
    prompt_ids,
    completion_ids,
    logprobs: logprobs.content.map(({ logprob }) => logprob),
    cut_short: finish_reason === 'length',
  };
}
