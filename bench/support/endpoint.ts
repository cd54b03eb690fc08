import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { type ChatRequest, completionFor, keyOf } from './answers.js';

export type Mischief = (response: ServerResponse, body: string) => void;

/** A paid API that remembers each answer that it gave, and misbehaves on request. */
export class PaidEndpoint implements Disposable {
  answers: { key: string; at: number; caller: string | undefined }[] = [];
  /** One is taken for each call, in place of its answer. */
  readonly mischief: Mischief[] = [];
  readonly #server = createServer(async (request, response) => {
    const asked = (await json(request).catch(() => undefined)) as ChatRequest | undefined;
    if (!asked) return void response.writeHead(404).end();
    await sleep(this.latencyMs);
    if (request.socket.destroyed) return;
    const [body, trick] = [completionFor(asked), this.mischief.shift()];
    response.setHeader('content-type', 'application/json');
    if (trick) return trick(response, body);
    this.answers.push({ key: keyOf(asked), at: Date.now(), caller: request.socket.remoteAddress });
    response.end(body);
  });

  constructor(private readonly latencyMs: number) {}

  /** Returns the agent that reaches it. */
  async listen(host: string): Promise<object> {
    await once(this.#server.listen(0, host), 'listening');
    const { port } = this.#server.address() as AddressInfo;
    return { type: 'compatible', model: 'mock', base_url: `http://${host}:${port}/v1` };
  }

  [Symbol.dispose](): void {
    this.#server.closeAllConnections();
    this.#server.close();
  }
}
