// Whole games against llama.cpp's own server, with SmolLM2-135M-Instruct.
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { llamaExecutable, writeGguf } from '../../bench/server/tools.js';
import { developmentPython } from '../../scripts/development-python.js';
import { battle } from '../../src/arena/battle.js';
import { freePort } from '../../src/lib/ports.js';
import { startChild } from '../../src/runtime/child.js';
import { completion, legalAnswer, mockEndpoint } from '../support/endpoint.js';
import { LONG } from '../support/long.js';
import { scratch, stageContext } from '../support/workspace.js';

const KEY = 'a-key-for-llama-cpp';
const CONTEXT = 768;
const board = { werewolf: 1, villager: 1, seer: 1, witch: 1 };

describe('llama.cpp', LONG, () => {
  let server;
  let agent;
  beforeAll(async () => {
    const folder = scratch();
    const [gguf, port] = [join(folder, 'model.gguf'), await freePort()];
    await writeGguf(process.env.MAKTO_PYTHON ?? (await developmentPython()), gguf, 'float32');
    const options = { model: gguf, port, 'api-key': KEY, 'ctx-size': CONTEXT, parallel: 1, threads: 1 };
    const args = Object.entries(options).flatMap(([name, value]) => [`--${name}`, String(value)]);
    server = startChild(await llamaExecutable(), args, { log: join(folder, 'llama.log') });
    const isUp = async () => expect((await fetch(`http://127.0.0.1:${port}/health`)).ok, server.logTail()).toBe(true);
    await vi.waitFor(isUp, { timeout: 120_000, interval: 200 });
    agent = { type: 'compatible', model: 'smollm2', base_url: `http://127.0.0.1:${port}/v1`, api_key_env: 'LLAMA_KEY' };
  });
  afterAll(() => server?.[Symbol.asyncDispose]());

  async function play(game, sampling, { games = 1, key = KEY, seating = { self_play: 'llama' }, others } = {}) {
    vi.stubEnv('LLAMA_KEY', key);
    const context = stageContext({
      game: { board, language: 'en', ...game },
      agents: { llama: { ...agent, ...sampling }, ...others },
    });
    const summary = await battle(context, 'battle', { games, concurrency: games, seating });
    return { ...context, summary, turns: await context.workspace.query('FROM turns') };
  }

  test('plays whole games by their schemas, and is charged what it counts', async () => {
    const { summary, budget } = await play({ style: 'terse' }, { max_tokens: 60 }, { games: 2 });
    expect(summary).toMatchObject({ games: 2, failed: 0, fallbacks: 0 });
    expect(budget.spent.tokens).toBe(summary.prompt_tokens + summary.completion_tokens);
  });

  test('is sent shorter prompts once a game outgrows its context', async () => {
    // The others fill the transcript quickly, since each digit is a token.
    using talker = await mockEndpoint((body) => completion(legalAnswer(body).replace(/speech \d+/, '7'.repeat(40))));
    const game = { board: { werewolf: 1, villager: 7, seer: 1 }, max_text_length: 40, max_days: 1 };
    const table = { seating: { village: 'talker', werewolves: 'llama' }, others: { talker: talker.agent } };
    const { summary } = await play(game, { max_tokens: 100 }, table);
    expect(summary).toMatchObject({ games: 1, fallbacks: 0 });
    expect(summary.shortened_prompts).toBeGreaterThan(0);
  });

  test("is asked by schema once it has ignored a tool that the model's template cannot hold", async () => {
    const { summary, logged } = await play({ style: 'terse', max_days: 1 }, { max_tokens: 60, answer_format: 'tool' });
    expect([summary.fallbacks, logged().includes('does not take the answer format')]).toEqual([0, true]);
  });

  test('stops the run in its own words if the key is wrong', () =>
    expect(play({}, {}, { key: 'another-key' })).rejects.toThrow('Invalid API Key'));
});
