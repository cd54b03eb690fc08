import OpenAI, { AzureOpenAI, type ClientOptions } from 'openai';
import { Agent, fetch, Response } from 'undici';
import { RunStopped } from '../errors.js';
import { jsonObjectIn } from '../games/json-answer.js';
import type { RemoteSpec } from './spec.js';

export const RESPONSE_MEGABYTES = 16;

/** Older versions of vLLM send an error's fields without the `error` around them, and the SDK would drop those. */
async function fetchWithErrorEnvelope(...request: Parameters<typeof fetch>): Promise<Response> {
  const response = await fetch(...request);
  if (response.ok) return response;
  const text = await response.text();
  const body = jsonObjectIn(text);
  const enveloped = body && !body.error ? JSON.stringify({ error: body }) : text;
  return new Response(enveloped, { status: response.status, headers: response.headers });
}

// Endpoint owns retries and deadlines: the SDK's timeout misses a stalled body, and fetch's own are 300 s.
const TRANSPORT = {
  maxRetries: 0,
  timeout: 2 ** 31 - 1,
  logLevel: 'off',
  fetch: fetchWithErrorEnvelope,
  fetchOptions: {
    dispatcher: new Agent({ headersTimeout: 0, bodyTimeout: 0, maxResponseSize: RESPONSE_MEGABYTES * 2 ** 20 }),
  },
} as unknown as Pick<ClientOptions, 'maxRetries' | 'timeout' | 'logLevel' | 'fetch' | 'fetchOptions'>;

/** Keys are read here, in the worker, and so never reach a config, the workspace or workflow history. */
export function clientFor(name: string, spec: RemoteSpec): OpenAI {
  const variable = (key: string): string => {
    const value = process.env[key]?.trim();
    if (!value) throw new RunStopped(`Agent "${name}" needs the environment variable ${key}, which is not set.`);
    return value;
  };
  const apiKey = spec.api_key_env ? variable(spec.api_key_env) : 'EMPTY';
  // The SDK would send these to any server, and they may hold keys that are meant for OpenAI's gateway.
  const customHeaders = (process.env.OPENAI_CUSTOM_HEADERS ?? '').split('\n').filter((line) => line.includes(':'));
  const withheld = Object.fromEntries(customHeaders.map((line) => [line.split(':')[0]?.trim().toLowerCase(), null]));
  switch (spec.type) {
    case 'openai':
      return new OpenAI({ ...TRANSPORT, apiKey });
    case 'compatible':
      return new OpenAI({
        ...TRANSPORT,
        apiKey,
        defaultHeaders: { ...withheld, authorization: `Bearer ${apiKey}` },
        baseURL: spec.base_url,
        organization: null,
        project: null,
      });
    case 'azure': {
      // Given as baseURL, or a stray OPENAI_BASE_URL would win.
      const baseURL = `${variable(spec.endpoint_env).replace(/(\/openai)?\/*$/, '')}/openai`;
      return new AzureOpenAI({
        ...TRANSPORT,
        apiKey,
        baseURL,
        defaultHeaders: { ...withheld, 'api-key': apiKey },
        apiVersion: variable(spec.api_version_env),
      });
    }
  }
}
