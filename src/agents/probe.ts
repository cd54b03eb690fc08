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

/**
 * Finds a wrong key or model name. The list of models is free, but some servers answer to names that they do not
 * list, and some keys may not read it. So it only raises a doubt, which one call settles.
 */
export async function checkEndpoint(name: string, spec: RemoteSpec, caller: Caller): Promise<void> {
  const inDoubt =
    spec.type === 'azure' ||
    (await clientFor(name, spec)
      .models.list({ signal: AbortSignal.timeout(LISTING_MS) })
      .then(
        ({ data }) => data.length > 0 && !data.some(({ id }) => id === spec.model),
        (error) => error instanceof APIError && [401, 403].includes(error.status),
      ));
  if (inDoubt) await tryEndpoint(name, spec, caller);
}
