// Starting one server, and timing its answers to the games' turns.
import { setTimeout as sleep } from 'node:timers/promises';
import { sumBy } from 'es-toolkit';
import type OpenAI from 'openai';
import { Agent, fetch } from 'undici';
import type { JsonSchema, Message } from '../../src/games/game.js';
import { freePort } from '../../src/lib/ports.js';
import { startChild } from '../../src/runtime/child.js';
import { rounded } from '../support/command.js';
import type { Rounds } from './workload.js';

const HOST = '127.0.0.1';
export const SERVED_NAME = 'smollm2';

export interface Server {
  command: [string, ...string[]];
  env: Record<string, string>;
  log: string;
  /** The part of a request that says what form the answer takes, and whatever else this server is told. */
  fields(schema: JsonSchema, game: number): object;
}

// On a slow machine, a turn may wait longer than the default five minutes.
const dispatcher = new Agent({ headersTimeout: 0, pipelining: 0 });

async function complete(origin: string, messages: Message[], fields: object): Promise<OpenAI.ChatCompletion> {
  // Without chance, both servers write nearly the same answers.
  const body = { model: SERVED_NAME, messages, temperature: 0, max_tokens: 256, ...fields };
  const response = await fetch(`${origin}/v1/chat/completions`, {
    method: 'POST',
    body: JSON.stringify(body),
    dispatcher,
  });
  if (!response.ok) throw new Error(`A turn was refused: ${await response.text()}`);
  return (await response.json()) as OpenAI.ChatCompletion;
}

export async function measure({ command, env, log, fields }: Server, games: Rounds[]) {
  const port = await freePort(HOST);
  const origin = `http://${HOST}:${port}`;
  const [program, ...args] = command;
  const child = startChild(program, [...args, '--host', HOST, '--port', String(port)], { log, env });
  try {
    let exited = false;
    child.exited.then(() => {
      exited = true;
    });
    while (!(await fetch(`${origin}/health`).catch(() => undefined))?.ok) {
      if (exited) throw new Error(`${program} did not start:\n${child.logTail()}`);
      await sleep(200);
    }
    // Untimed, each game's first turn fills the caches, as the turns before it would have.
    const play = ({ messages, schema }: Rounds[number][number], game: number) =>
      complete(origin, messages, fields(schema, game));
    await Promise.all(games.map(([first = []], game) => first[0] && play(first[0], game)));

    const started = performance.now();
    const played = games.map(async (rounds, game) => {
      const replies: OpenAI.ChatCompletion[] = [];
      for (const round of rounds.slice(1)) replies.push(...(await Promise.all(round.map((turn) => play(turn, game)))));
      return replies;
    });
    const replies = (await Promise.all(played)).flat();
    const seconds = (performance.now() - started) / 1000;
    return {
      seconds,
      answers: replies.map(({ choices }) => choices[0]?.message.content ?? ''),
      figures: {
        turns_a_second: rounded(replies.length / seconds, 3),
        prompt_tokens: sumBy(replies, ({ usage }) => usage?.prompt_tokens ?? 0),
        cached_tokens: sumBy(replies, ({ usage }) => usage?.prompt_tokens_details?.cached_tokens ?? 0),
        reply_tokens: sumBy(replies, ({ usage }) => usage?.completion_tokens ?? 0),
      },
    };
  } finally {
    await child[Symbol.asyncDispose]();
  }
}
