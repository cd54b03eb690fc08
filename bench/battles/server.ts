// An endpoint that serves some calls at a time, each in a fixed time. `GET` gives its pace since the last `GET`.
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { range, Semaphore } from 'es-toolkit';
import { Random } from '../../src/games/random.js';
import { type ChatRequest, completionFor } from '../support/answers.js';

/** The mean length of a speech in the experts' Chinese records. */
const SPEECH_CHARACTERS = 174;
const OTHER_CHARACTERS = 12;
const VOCABULARY = 5000;

const [slots = 64, latencyMs = 100] = process.argv.slice(2).map(Number);
const letters = new Random('words');
const words = range(VOCABULARY).map(() => String.fromCharCode(...range(2).map(() => 0x4e00 + letters.below(3000))));

/** Words by Zipf's law, in no order. No two texts are alike. */
const write = (key: string, random: Random): string =>
  range((key === '发言' ? SPEECH_CHARACTERS : OTHER_CHARACTERS) / 2)
    .map(() => words[Math.floor(VOCABULARY ** random.fraction()) - 1])
    .join('');

const free = new Semaphore(slots);
let pace = { calls: 0, first: 0, last: 0, bytes: 0 };
const server = createServer(async (request, response) => {
  response.setHeader('content-type', 'application/json');
  if (request.method === 'GET') {
    const { calls, first, last, bytes } = pace;
    pace = { calls: 0, first: 0, last: 0, bytes: 0 };
    return void response.end(
      JSON.stringify({ calls, per_second: (1000 * calls) / (last - first), bytes: bytes / calls }),
    );
  }
  pace.first ||= performance.now();
  const body = completionFor((await json(request)) as ChatRequest, write);
  await free.acquire();
  await sleep(latencyMs);
  free.release();
  response.end(body);
  pace.calls++;
  pace.bytes += Number(request.headers['content-length']);
  pace.last = performance.now();
});
server.listen({ port: 0, host: '127.0.0.1', backlog: 16_384 }, () =>
  console.log((server.address() as AddressInfo).port),
);
