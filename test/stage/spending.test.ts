import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { sizeOf } from '../../src/agents/billing.js';
import { providerAt } from '../../src/agents/providers.js';
import { battle } from '../../src/arena/battle.js';
import { sampleDecisions } from '../../src/arena/random-play.js';
import { takeTurn } from '../../src/arena/turn.js';
import { Budget } from '../../src/stage/budget.js';
import { Attempt } from '../../src/store/journal.js';
import { completion, legalAnswer, mockEndpoint } from '../support/endpoint.js';
import { GAME } from '../support/games.js';
import { scratch, stageContext, writeFile } from '../support/workspace.js';

const play = (context, games) => battle(context, 'battle', { games, concurrency: 16, seating: { self_play: 'model' } });

describe("a budget holds by the provider's bill, however often the run is resumed", () => {
  const honest = (input, output) => ({ prompt_tokens: input, completion_tokens: output });
  test.each([
    [
      'thinking is only in the total',
      {},
      () => 1820,
      (input) => ({ ...honest(input, 20), total_tokens: input + 1820 }),
    ],
    ['thinking varies, and passes max_tokens', {}, (_body, count) => 300 + ((count * 577) % 900), honest],
    [
      'the stated cost is above the price',
      {},
      () => 1000,
      (input) => ({ ...honest(input, 20), cost: (input + 10_000) / 1e6 }),
    ],
    ['usage is zero', {}, () => 200, () => honest(0, 0)],
    ['usage is missing', {}, () => 200, () => undefined],
    ['only the prompt is counted', {}, () => 200, (input) => honest(input, 0)],
    ['extra_body raises the limit', { max_completion_tokens: 16_000 }, (body) => body.max_completion_tokens, honest],
    ['extra_body asks for several answers', { n: 20 }, (body) => body.n * body.max_tokens, honest],
  ])('where %s', async (_name, extra_body, outputOf, usageOf) => {
    let bill = 0;
    using endpoint = await mockEndpoint(async (body, { count }) => {
      const [input, output] = [Math.ceil(JSON.stringify(body.messages).length / 4), outputOf(body, count)];
      bill += (input + 10 * output) / 1e6;
      await sleep(5);
      return { json: { ...completion(legalAnswer(body)).json, usage: usageOf(input, output) } };
    });
    const model = { ...endpoint.agent, max_tokens: 200, extra_body, price: { input: 1, output: 10 } };
    const context = stageContext({ game: GAME, agents: { model } });
    const ledger = writeFile('ledger.jsonl', '');
    for (let attempt = 0; attempt < 6; attempt++)
      await expect(play({ ...context, budget: new Budget(ledger, { max_cost: 0.5 }) }, 32)).rejects.toThrow(
        '--max-cost',
      );
    expect(bill).toBeLessThanOrEqual(0.5);
    expect(bill).toBeGreaterThan(0.2);
  });

  test("where max_tokens does not limit a provider's thinking", () => {
    const { thinkingTokens } = providerAt(new URL('https://dashscope-intl.aliyuncs.com/compatible-mode/v1'));
    const outputs = [{}, { thinking_budget: 900 }, { enable_thinking: false }].map(
      (extra) => sizeOf({ max_tokens: 100, ...extra }, 0, thinkingTokens).output,
    );
    expect(outputs).toEqual([131_172, 1000, 100]);
  });
});

test('battles that share some games pay for each once, and store each answer with its own prompt', async () => {
  using endpoint = await mockEndpoint(async (body, { count }) => {
    await sleep(count % 3);
    return completion(`${legalAnswer({ ...body, seed: count })} #${count}`);
  });
  const settings = { game: GAME, agents: { model: endpoint.agent } };
  const first = stageContext(settings);
  await Promise.all([play(first, 3), play(stageContext(settings, { workspace: first.workspace }), 5)]);
  const turns = await first.workspace.query('SELECT messages, response FROM turns');
  expect(endpoint.requests).toHaveLength(turns.length);
  for (const { messages, response } of turns)
    expect(endpoint.requests[Number(response.split('#')[1]) - 1].body.messages).toEqual(messages);
});

test('a journalled answer is not used for another prompt at the same turn', async () => {
  const { config, signal: halt } = stageContext({ game: GAME });
  const [decision] = await sampleDecisions(config);
  const root = scratch();
  const asked = [];
  for (const content of ['one', 'two', 'one']) {
    await using journal = (await Attempt.claim(`${root}/work`)).journal('game');
    const answer = async () => ({ status: 'answered', text: `${asked.push(content)}` });
    const reworded = {
      ...decision,
      messages: () => [{ role: 'user', content }],
      parse: (text) => ({ move: { text } }),
    };
    const { move } = await takeTurn(reworded, { name: 'model', costly: true, answer }, 0, { journal, halt });
    expect(asked[move.text - 1]).toBe(content);
  }
  expect(asked).toEqual(['one', 'two']);
});

test('another spelling of an address repeats no call', async () => {
  using endpoint = await mockEndpoint();
  const { workspace } = stageContext();
  const { base_url } = endpoint.agent;
  const summaries = [];
  for (const spelling of [base_url, `${base_url}/`, base_url.replace('http', 'HTTP')])
    summaries.push(
      await play(
        stageContext({ game: GAME, agents: { model: { ...endpoint.agent, base_url: spelling } } }, { workspace }),
        1,
      ),
    );
  expect(summaries.map(({ reused }) => reused)).toEqual([0, 1, 1]);
  expect(endpoint.requests).toHaveLength(summaries[0].turns);
});
