import { APIError } from 'openai';
import { clientFor } from './client.js';
import { type Caller, Endpoint } from './endpoint.js';
import type { RemoteSpec } from './spec.js';

const LISTING_MS = 5000;

/** Makes one call of a few tokens, and throws what any other call would. */
export async function tryEndpoint(name: string, spec: RemoteSpec, caller: Caller): Promise<void> {
  await new Endpoint(name, spec, caller).complete({
    messages: [{ role: 'user', content: 'Say yes.' }],
    schema: undefined,
    seed: 0,
    halt: caller.signal,
    max_tokens: 16,
  });
}

/** The endpoint's models, or its error. */
const listedBy = (name: string, spec: RemoteSpec): Promise<string[] | Error> =>
  clientFor(name, spec)
    .models.list({ signal: AbortSignal.timeout(LISTING_MS) })
    .then(
      ({ data }) => data.map(({ id }) => id),
      (error: Error) => error,
    );

async function inDoubt(name: string, spec: RemoteSpec): Promise<boolean> {
  if (spec.type === 'azure') return true;
  const listed = await listedBy(name, spec);
  // A server that is down or busy now may be up by the time that its stage comes.
  if (!Array.isArray(listed)) return listed instanceof APIError && [401, 403, 404, 405].includes(listed.status);
  if (listed.length === 0) return false;
  if (!listed.includes(spec.model)) return true;
  // A list that anyone may read, as OpenRouter's, says nothing of the key.
  const keyed = spec.type === 'compatible' && spec.api_key_env !== undefined;
  return keyed && Array.isArray(await listedBy(name, { ...spec, api_key_env: undefined }));
}

/**
 * Finds a wrong key, model name or URL. The list of models is free, but some servers have none or answer to names that
 * they do not list, and some keys may not read it. So it only raises a doubt, which one call settles.
 */
export async function checkEndpoint(name: string, spec: RemoteSpec, caller: Caller): Promise<void> {
  if (await inDoubt(name, spec)) await tryEndpoint(name, spec, caller);
}
