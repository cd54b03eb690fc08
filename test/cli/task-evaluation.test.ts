import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readEntries } from '../../src/lib/lines.js';
import { passAtK } from '../../src/plugins/puzzles/evaluation/pass-at-k.js';
import { startUi, textOf, visit } from '../support/browser.js';
import { completion, mockEndpoint } from '../support/endpoint.js';
import { expectPrinted } from '../support/figures.js';
import { servedWorkspace } from '../support/worker.js';
import { scratch, writeFile } from '../support/workspace.js';

const { cli } = servedWorkspace();
const tasksOf = (instances) =>
  writeFile(
    'tasks.yaml',
    `val_tasks:
  - env_id: "game:GuessTheNumber-v0-easy"
    inner_env_class: envs.gem_env_adapter.GEMEnvAdapter
    max_turns_per_episode: 2
    total_step_cap: 4
    test_size: ${instances}
`,
  );
function guess({ seed, messages }) {
  const { json } = completion(`Hm, \\boxed{${1 + (seed % 10)}}`);
  return { json: { ...json, usage: { prompt_tokens: 10 * messages.length, completion_tokens: 10 } } };
}

function evaluation(endpoint, instances, ...options) {
  const model = ['--model', 'mock', '--base-url', endpoint.agent.base_url];
  return ['eval', ...model, '--tasks', tasksOf(instances), '--out', scratch(), ...options];
}

test.each([
  [4, 1, 2, 0.5],
  [10, 3, 1, 0.3],
  [5, 0, 5, 0],
  [5, 4, 2, 1],
  [200, 2, 100, 1 - (100 * 99) / (200 * 199)],
])('with %i tries of which %i are right, pass@%i is %d', (tries, right, k, expected) =>
  expect(passAtK(tries, right, k)).toBeCloseTo(expected, 12),
);

test('256 trajectories are held at once, and become results, transcripts, a chart and replays', async () => {
  let release;
  const allWaiting = new Promise((resolve) => {
    release = resolve;
  });
  using endpoint = await mockEndpoint(async (body, { count }) => {
    if (count === 256) release();
    await allWaiting;
    return guess(body);
  });
  const { results, run_id } = await cli.json(...evaluation(endpoint, 64, '--rollouts', 4, '--reasoning-effort', 'low'));
  expect([endpoint.load.peak, endpoint.requests.length]).toEqual([256, 256 * 4]);
  expect(endpoint.requests[0].body).toMatchObject({
    temperature: 0.6,
    top_p: 0.95,
    max_tokens: 16384,
    reasoning_effort: 'low',
  });

  const [won] = await cli.sql(
    `SELECT avg(share) AS one, avg((share > 0)::INT) AS any FROM (
       SELECT avg((reward > 0)::INT) AS share FROM seats JOIN games USING (game_id) WHERE agent = 'mock' GROUP BY options)`,
  );
  const { summary, success_by_episode } = JSON.parse(readFileSync(join(results, 'results.json'), 'utf8'));
  expect(won.any).toBeGreaterThan(won.one);
  expect(summary.per_task['game:GuessTheNumber-v0-easy']).toMatchObject({
    count: 256,
    num_tasks: 64,
    pass_at_1: expect.closeTo(won.one, 9),
    pass_at_4: expect.closeTo(won.any, 9),
  });
  const second = Object.fromEntries(success_by_episode.map(({ agent, episodes }) => [agent, episodes[1]]));
  expect(second.sensible.value_low).toBeGreaterThan(Math.max(second.mock.value_high, second.random.value_high));

  const transcripts = readEntries(join(results, 'chat_completions/game_GuessTheNumber-v0-easy.jsonl'));
  expect(new Set(transcripts.map(({ uid }) => uid)).size).toBe(256);
  expect(transcripts[0].messages.map(({ role }) => role[0]).join('')).toBe('suauauauau');

  const { url, command } = await startUi(cli);
  const page = await visit(`${url}/runs/${run_id}`);
  await textOf(page.locator('main')).toMatch(/Success by episode.*mock.*random play and the scripted ceiling/s);
  const passes = page.locator('section', { hasText: 'by trajectory' }).locator('table');
  await textOf(passes).toMatch(/pass@1.*pass@4/is);
  await expectPrinted(passes, await cli.printed('runs', 'show', run_id));
  await page.goto(new URL(`/games/${transcripts[0].game_id}`, page.url()).href);
  await page.getByText('Episode 1').first().waitFor();
  await page.keyboard.press('End');
  await textOf(page.locator('main')).toContain('Episode 2');
  const [{ game_id }] = await cli.sql("SELECT game_id FROM seats WHERE agent = 'mock' AND reward = 0 ORDER BY 1");
  await page.goto(new URL(`/games/${game_id}`, page.url()).href);
  await textOf(page.getByRole('region', { name: 'Result' })).toMatch(/reached its limit of 2 turns.*Rewards: \w+ 0\./s);
  command.kill('SIGINT');
  await command;
});

test('it stops at its budget, and goes on without paying twice', async () => {
  using endpoint = await mockEndpoint(guess);
  expect(await cli.refusal(...evaluation(endpoint, 8, '--max-calls', 10))).toContain('The budget of 10 calls is spent');
  expect(await cli.json('resume', '--max-calls', 100)).toMatchObject([{ summary: { total_tasks: 8 } }]);
  expect(endpoint.requests).toHaveLength(8 * 4);
});

test.each([
  [['--mode', 'single'], { avg_episodes: 1, truncated: 0 }],
  [['--max-response-length', 15], { truncated: 1 }],
  [['--trajectory-timeout', 0.01], { truncated: 1 }],
])('%j ends a trajectory after two steps at most', async (options, figures) => {
  using endpoint = await mockEndpoint((body) => new Promise((resolve) => setTimeout(resolve, 20, guess(body))));
  const { summary } = await cli.json(...evaluation(endpoint, 8, ...options));
  expect(Object.values(summary.per_task)).toMatchObject([figures]);
  expect(endpoint.requests.length).toBeLessThanOrEqual(8 * 2);
});
