// A comparison is of what it names.

import { globSync } from 'tinyglobby';
import { describe, expect, test } from 'vitest';
import { resolveAgent } from '../../src/agents/resolve.js';
import { battle } from '../../src/arena/battle.js';
import { evaluate } from '../../src/evaluation/evaluate.js';
import { challenge } from '../../src/evaluation/promotion.js';
import { rate } from '../../src/evaluation/ratings.js';
import { scoreTournament } from '../../src/evaluation/tournament.js';
import { packagePath } from '../../src/lib/package.js';
import { evaluateTasks } from '../../src/plugins/puzzles/evaluation/evaluate-tasks.js';
import { testOffline } from '../../src/plugins/werewolf/evaluation/offline.js';
import { trainedSide } from '../../src/training/online/learners.js';
import { completion, mockEndpoint, refusal } from '../support/endpoint.js';
import { GAME, importRecords, statsIn } from '../support/games.js';
import { scratch, stageContext, writeFile } from '../support/workspace.js';

const contextFor = (a, workspace, more = {}) => stageContext({ game: GAME, agents: { a }, ...more }, { workspace });
const fight = (context, games, village = 'a') =>
  battle(context, 'battle', { games, concurrency: 8, seating: { village, werewolves: 'random' } });

describe('an agent that only gets fallback moves', () => {
  const SORRY = 'Sorry, what game is this?';

  test('has no evaluation, no offline score, no win rate and no rating', async () => {
    using endpoint = await mockEndpoint(() => completion(SORRY));
    const context = contextFor(endpoint.agent);
    await expect(evaluate(context, { candidate: 'a', baseline: 'random', pairs: 2 })).rejects.toThrow(
      /moves of "a" were fallbacks, and with more than 50%.*no complete JSON object.*Sorry, what game/,
    );
    expect(await statsIn(context.workspace)).toMatchObject({
      games: 4,
      mostly_fallbacks: 4,
      winners: {},
      by_agent: [],
      ratings: { agents: [] },
    });
    await importRecords(context, [packagePath('data_sample/9_player_game/guard_witch_seer/game_1')]);
    await expect(testOffline(context, { candidate: 'a' })).rejects.toThrow(SORRY);
    expect(await context.workspace.query('FROM evaluations')).toEqual([]);
  });

  test('is not promoted over a champion that random moves would beat', async () => {
    using endpoint = await mockEndpoint(() => completion(SORRY));
    const context = contextFor(endpoint.agent, undefined, { use: { champion: 'flawed' }, promotion: { max_pairs: 4 } });
    const entry = { generation: 1, candidate: 'a', battle_batch_id: '', dataset_id: '' };
    expect(await challenge(context, entry)).toMatchObject({ promoted: false, win_rate: 0 });
    const reigning = contextFor(endpoint.agent, undefined, { use: { champion: 'a' }, promotion: { max_pairs: 2 } });
    await expect(challenge(reigning, { ...entry, candidate: 'sensible' })).rejects.toThrow(SORRY);
  });
});

describe('on puzzles', () => {
  const tasks = {
    val_tasks: [{ env_id: 'game:GuessTheNumber-v0-easy', max_turns_per_episode: 2, total_step_cap: 4, test_size: 2 }],
  };
  const evaluateWith = async (reply) => {
    using endpoint = await mockEndpoint(reply);
    const context = stageContext({ game: { name: 'puzzles', tasks }, agents: { a: endpoint.agent } });
    await evaluateTasks(context, { candidate: 'a', rollouts: 1, out: scratch() });
    return context.workspace.query(
      "SELECT DISTINCT move ->> 'reply' AS reply, fallback_reason FROM turns JOIN seats USING (game_id, seat) WHERE agent = 'a'",
    );
  };

  test('a thought that is cut off is no move', async () =>
    expect(await evaluateWith(() => completion('Perhaps \\boxed{5}, or', { finish_reason: 'length' }))).toEqual([
      { reply: null, fallback_reason: 'truncated' },
    ]));

  test('a context that cannot hold the first prompt gives no result', () =>
    expect(evaluateWith(() => refusal(400, { code: 'context_length_exceeded' }))).rejects.toThrow(
      'exceed the context',
    ));

  test('a trajectory that was mostly fallback moves is counted apart, and widens the curve', async () => {
    using endpoint = await mockEndpoint((_body, { count }) =>
      count <= 3 ? refusal(400, { code: 'content_filter' }) : completion('\\boxed{0}'),
    );
    const context = stageContext({
      game: { name: 'puzzles', tasks },
      agents: { a: endpoint.agent },
      evaluation: { concurrency: 1 },
    });
    const { summary, failed, by_episode } = await evaluateTasks(context, {
      candidate: 'a',
      rollouts: 1,
      out: scratch(),
    });
    expect([failed, summary]).toMatchObject([1, { total_tasks: 1, no_result: 1, success_rate_bounds: [0, 0.5] }]);
    expect(by_episode[0].episodes[0]).toMatchObject({ value: 0, value_high: 1 });
  });

  test('an action that stands only in the reasoning is no move', () =>
    expect(evaluateWith(() => completion('<think>\\boxed{5}?</think>I give up.'))).rejects.toThrow(
      'inside its reasoning',
    ));
});

test('a new evaluation of a server plays afresh, unless it is resumed or the server has a revision', async () => {
  using endpoint = await mockEndpoint();
  const first = contextFor(endpoint.agent);
  const callsOf = async (context) => {
    const before = endpoint.requests.length;
    await evaluate(context, { candidate: 'a', baseline: 'random', pairs: 1 });
    return endpoint.requests.length > before;
  };
  const later = (revision) => contextFor({ ...endpoint.agent, revision }, first.workspace);
  const played = [];
  for (const context of [first, first, later(), later('v1'), later('v1'), later(2)])
    played.push(await callsOf(context));
  expect(played).toEqual([true, false, true, true, false, true]);
});

test("vLLM's arguments make another agent, unless they only change its capacity", async () => {
  const model = writeFile('config.json', {}).replace('/config.json', '');
  const fingerprintWith = async (...vllm_args) =>
    (await resolveAgent(stageContext({ serving: { vllm_args } }), model)).fingerprint;
  expect(await fingerprintWith('--max-model-len', 9000, '--enforce-eager')).toBe(await fingerprintWith());
  expect(await fingerprintWith('--max-model-len', 9000, '--quantization', 'fp8')).not.toBe(await fingerprintWith());
});

test('two agents of one name stay two, and one that plays twice stays one', async () => {
  const { workspace } = stageContext();
  await fight(contextFor({ type: 'scripted', script: 'sensible' }, workspace), 7);
  await fight(contextFor({ type: 'scripted', script: 'sensible' }, workspace, { seed: 1 }), 2);
  const { batch } = await fight(contextFor({ type: 'scripted', script: 'flawed' }, workspace), 5);
  const stats = await statsIn(workspace);
  const games = Object.fromEntries(stats.by_agent.map(({ agent, games }) => [agent, games]));
  const names = Object.keys(games);
  expect(names).toEqual([expect.stringMatching(/^a@\w{6}$/), expect.stringMatching(/^a@\w{6}$/), 'random']);
  expect(Object.values(games).sort((a, b) => a - b)).toEqual([5, 9, 14]);
  for (const rows of [stats.usage, stats.behaviour, stats.ratings.agents])
    expect([...new Set(rows.map(({ agent }) => agent))].sort()).toEqual(names);
  expect((await statsIn(workspace, { agents: [names[0]] })).games).toBe(games[names[0]]);
  expect((await statsIn(workspace, { batches: [batch] })).by_agent[0]).toMatchObject({ agent: 'a', games: 5 });
});

test('a tournament takes an entrant for one agent, though its older games have no id', async () => {
  const context = contextFor({ type: 'scripted' });
  const { workspace } = context;
  const { batch } = await evaluate(context, { candidate: 'a', baseline: 'random', pairs: 4 });
  const [old] = globSync('games/*/seats.parquet', { cwd: workspace.root, absolute: true });
  await workspace.query(`COPY (SELECT * EXCLUDE (agent_id) FROM '${old}') TO '${old}'`);
  const later = await evaluate(context, { candidate: 'a', baseline: 'flawed', pairs: 4 });
  const { matrix, ratings } = await scoreTournament(context, ['a', 'random', 'flawed'], [batch, later.batch]);
  expect([matrix[0][2], ratings.agents.length]).toEqual([later.metrics[0].value, 3]);
  expect(matrix[0][2]).not.toBe(0.5);
});

describe('games that failed because they grew long', () => {
  const overflowing = (state) =>
    mockEndpoint((body) =>
      state.small && /Day 3|Night 3/i.test(body.messages[1].content)
        ? refusal(400, { code: 'context_length_exceeded', message: 'Too long.' })
        : undefined,
    );

  test('widen every interval of stats to cover the truth, until they are finished', async () => {
    const state = { small: true };
    using endpoint = await overflowing(state);
    const context = contextFor(endpoint.agent);
    const { workspace } = context;
    const { batch, games, failed } = await fight(context, 16);
    expect(Math.min(games, failed)).toBeGreaterThan(2);
    const partial = await statsIn(workspace);
    const [{ wins, no_result, win_rate_low, win_rate_high }] = partial.by_agent;
    expect([partial.games, partial.failed, no_result]).toEqual([games, failed, failed]);
    expect(win_rate_low).toBeLessThanOrEqual(wins / 16);
    expect(win_rate_high).toBeGreaterThan((wins + failed) / 16);
    expect((await statsIn(workspace, { agents: ['a'], where: "source = 'battle'" })).failed).toBe(failed);

    state.small = false;
    await fight(context, 16);
    expect(await statsIn(workspace)).toMatchObject({ games: 16, failed: 0 });
    expect(await statsIn(workspace, { batches: [batch] })).toMatchObject({ games, failed });
  });

  test("widen an evaluation's", async () => {
    using endpoint = await overflowing({ small: true });
    const context = contextFor(endpoint.agent);
    const { pairs, failed, metrics } = await evaluate(context, { candidate: 'flawed', baseline: 'a', pairs: 16 });
    const [{ won, finished }] = await context.workspace.query(
      "SELECT count(DISTINCT game_id) FILTER (won) AS won, count(DISTINCT game_id) AS finished FROM seats WHERE agent = 'flawed'",
    );
    expect([pairs + failed, failed > 2]).toEqual([16, true]);
    expect(metrics[0].value_low).toBeLessThan(won / 32);
    expect(metrics[0].value_high).toBeGreaterThanOrEqual((won + 32 - finished) / 32);
  });

  test('widen a rating to about where it would be had they all gone one way', () => {
    const results = (others) =>
      [...Array(60).fill(1), ...Array(40).fill(0), ...Array(50).fill(others)].map((score, deal) => ({
        deal,
        board: 'even',
        ...(deal % 2
          ? { home: ['a'], away: ['b'], score }
          : { home: ['b'], away: ['a'], score: score === null ? null : 1 - score }),
      }));
    const [unknown, lost, won] = [null, 0, 1].map((others) =>
      rate(results(others), 'b').agents.find(({ agent }) => agent === 'a'),
    );
    expect(Math.abs(unknown.rating_low - lost.rating_low)).toBeLessThan(25);
    expect(Math.abs(unknown.rating_high - won.rating_high)).toBeLessThan(25);
  });
});

test('the games that chose a champion rate nobody', async () => {
  const context = stageContext({ game: GAME, use: { champion: 'flawed' }, promotion: { max_pairs: 5 } });
  const { workspace } = context;
  await fight(context, 4, 'flawed');
  const { test_batch_id } = await challenge(context, {
    generation: 1,
    candidate: 'sensible',
    battle_batch_id: '',
    dataset_id: '',
  });
  const stats = await statsIn(workspace);
  expect(stats).toMatchObject({ games: 14, promotions: 10 });
  for (const rows of [stats.by_agent, stats.ratings.agents])
    expect(rows.map(({ agent }) => agent).sort()).toEqual(['flawed', 'random']);
  expect((await statsIn(workspace, { batches: [test_batch_id] })).by_agent).toHaveLength(2);
});

test('a model that was trained on one side is evaluated on that side', async () => {
  const context = stageContext({ game: { name: 'spy' }, grpo: { opponent: 'random', learners: ['spies'] } });
  expect(await trainedSide(context, 'sensible')).toBe('spies');
});
