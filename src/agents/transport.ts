import type { EventEmitter } from 'node:events';
import { APIError, type OpenAI } from 'openai';
import { Agent, request } from 'undici';
import { jsonObjectIn } from '../games/json-answer.js';

export const RESPONSE_MEGABYTES = 16;

// `Endpoint` owns the deadline.
const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0, maxResponseSize: RESPONSE_MEGABYTES * 2 ** 20 });

/** Sends one chat request, until `stop` emits `abort`. It throws the SDK's errors. */
export type Send = (body: Buffer, stop: EventEmitter) => Promise<unknown>;

/**
 * The SDK works out the address and headers, once. Sending through it and `fetch` as well would take as much CPU as
 * all the rest of a turn, and one process could then not keep a fast endpoint busy.
 */
export async function senderFor(client: OpenAI, model: string): Promise<Send> {
  const { url, req } = await client.buildRequest({ method: 'post', path: '/chat/completions', body: { model } });
  const [address, headers] = [new URL(url), Object.fromEntries(req.headers)];
  return async (body, stop) => {
    const reply = await request(address, { method: 'POST', headers, body, signal: stop, dispatcher });
    const text = await reply.body.text();
    if (reply.statusCode < 300) return JSON.parse(text);
    const fields = jsonObjectIn(text);
    // Older versions of vLLM send an error's fields without the `error` around them.
    const error = fields && { error: fields.error ?? fields };
    const { location } = reply.headers;
    const message = location ? `It has moved to ${location}: give that address.` : text;
    throw APIError.generate(reply.statusCode, error, message, new Headers(reply.headers as Record<string, string>));
  };
}
