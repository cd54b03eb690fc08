import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { type ChatRequest, completionFor, keyOf } from './answers.js';

const MODEL = 'mock';
export const WRONG_KEY = 'wrong';

export type Mischief = (response: ServerResponse, body: string) => void;

export interface Answer {
  key: string;
  at: number;
  caller: string | undefined;
}

/** A paid API that remembers each answer that it gave, and misbehaves on request. */
export class PaidEndpoint implements Disposable {
  /** A caller is known by its API key or, without one, by its address. */
  answers: Answer[] = [];
  /** When each request came. */
  arrivals: number[] = [];
  /** One is taken for each call, in place of its answer. */
  readonly mischief: Mischief[] = [];
  readonly #server = createServer(async (request, response) => {
    response.setHeader('content-type', 'application/json');
    if (request.headers.authorization === `Bearer ${WRONG_KEY}`) return void response.writeHead(401).end('{}');
    if (request.method === 'GET') return void response.end(JSON.stringify({ data: [{ id: MODEL }] }));
    const asked = (await json(request).catch(() => undefined)) as ChatRequest | undefined;
    if (asked?.model !== MODEL) return void response.writeHead(404).end('{}');
    this.arrivals.push(Date.now());
    const caller = /bench-\S+/.exec(request.headers.authorization ?? '')?.[0] ?? request.socket.remoteAddress;
    await sleep(this.latencyMs);
    if (request.socket.destroyed) return;
    const [body, trick] = [completionFor(asked), this.mischief.shift()];
    if (trick) return trick(response, body);
    this.answers.push({ key: keyOf(asked), at: Date.now(), caller });
    response.end(body);
  });

  constructor(private readonly latencyMs: number) {}

  /** Returns the agent that reaches it. */
  async listen(host: string): Promise<object> {
    await once(this.#server.listen(0, host), 'listening');
    const { port } = this.#server.address() as AddressInfo;
    return { type: 'compatible', model: MODEL, base_url: `http://${host}:${port}/v1` };
  }

  [Symbol.dispose](): void {
    this.#server.closeAllConnections();
    this.#server.close();
  }
}
