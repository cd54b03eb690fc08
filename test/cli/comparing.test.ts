import { writeFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { packagePath } from '../../src/lib/package.js';
import { cliFor } from '../support/cli.js';
import { completion, mockEndpoint } from '../support/endpoint.js';
import { GAME } from '../support/games.js';
import { servedWorkspace } from '../support/worker.js';
import { scratch, writeFile } from '../support/workspace.js';

const { cli } = servedWorkspace({ HF_HUB_OFFLINE: '1' });

describe('a tournament', () => {
  let tournament;
  const entry = ['eval', '--tournament', 'sensible', 'flawed', 'random', '--board', '7p_seer_guard', '--pairs', 60];
  beforeAll(async () => {
    tournament = await cli.json(...entry);
  });

  test('plays every pairing from both sides of the same deals, and prints the matrix', async () => {
    const played = await cli.sql(`
      SELECT board, v.agent AS village, w.agent AS wolves, count(*) AS games, sum(v.reward) AS score, sum(seed % 1000) AS deals
      FROM games JOIN (FROM seats WHERE role = 'seer') v USING (game_id)
      JOIN (SELECT DISTINCT game_id, agent FROM seats WHERE role = 'werewolf') w USING (game_id) GROUP BY ALL`);
    expect(played.map(({ board, games, deals }) => [board, games, deals])).toEqual(
      Array(6).fill(['7p_seer_guard', 60, played[0].deals]),
    );
    const score = (village, wolves) => played.find((row) => row.village === village && row.wolves === wolves).score;
    const { agents, matrix, averages, ratings } = tournament;
    expect(matrix).toEqual(
      agents.map((row) =>
        agents.map((column) => (row === column ? 0.5 : (score(row, column) + 60 - score(column, row)) / 120)),
      ),
    );
    expect(averages[0]).toBeCloseTo((matrix[0][0] + matrix[0][1] + matrix[0][2]) / 3);
    expect(ratings.agents.map(({ agent }) => agent)).toEqual(['sensible', 'flawed', 'random']);
    expect((await cli.start(...entry)).stdout).toMatch(/^1\. sensible +0\.500 +0\.\d{3} +0\.\d{3} +0\.\d{3}$/m);
  });

  test('is refused before any game if an agent is wrong', async () => {
    expect(await cli.refusal('eval', '--tournament', 'random', 'flawed', 'nobody', '--seed', 9)).toContain(
      '"nobody" is not a known agent',
    );
    expect(await cli.refusal('eval', '--tournament', 'random', 'random')).toContain('"random" is entered twice');
    expect(await cli.refusal('eval', 'random', 'flawed', 'sensible')).toContain('--tournament');
    expect(await cli.sql('SELECT count(*) AS n FROM games')).toEqual([{ n: 360 }]);
  });
});

describe('stats', () => {
  let batch;
  beforeAll(async () => {
    using endpoint = await mockEndpoint((_body, { count }) => (count <= 3 ? completion('no JSON') : undefined));
    const config = writeFile('pool.yaml', {
      game: GAME,
      agents: { paid: { ...endpoint.agent, price: { input: 10, output: 100 } } },
      battle: { games: 12, concurrency: 1, seating: { pool: { paid: 1, sensible: 1, flawed: 1 }, required: ['paid'] } },
    });
    ({ batch } = await cli.json('battle', config, '--seed', 1));
  });

  test('agree with the stored games at mixed tables, and give tokens and cost', async () => {
    const stats = await cli.json('stats', '--batch', batch, '--anchor', 'flawed');
    const inBatch = `game_id IN (SELECT game_id FROM batch_games WHERE batch_id = '${batch}')`;
    for (const [name, keys] of Object.entries({
      by_agent: 'agent',
      by_side: 'agent, side',
      by_role: 'agent, role',
      by_board: 'agent, board',
    })) {
      expect(stats[name]).toMatchObject(
        await cli.sql(`SELECT ${keys}, count(DISTINCT game_id) AS games, count(DISTINCT game_id) FILTER (won) AS wins
                       FROM seats JOIN games USING (game_id) WHERE ${inBatch} GROUP BY ALL ORDER BY ALL`),
      );
      for (const { win_rate, win_rate_low, win_rate_high } of stats[name])
        expect(win_rate_low <= win_rate && win_rate <= win_rate_high && win_rate_low < win_rate_high).toBe(true);
    }
    const [{ calls, ballots, hits }] = await cli.sql(`
      SELECT sum(attempts) AS calls, count(*) FILTER (own) AS ballots, count(*) FILTER (own AND t.role = 'werewolf') AS hits
      FROM (SELECT *, kind = 'vote' AND side = 'village' AND NOT fallback AS own FROM turns JOIN seats USING (game_id, seat) WHERE agent = 'paid') v
      LEFT JOIN seats t ON t.game_id = v.game_id AND t.seat = v.target`);
    expect(stats.usage).toMatchObject([
      { agent: 'flawed', fallbacks: 0, dollars: null },
      {
        agent: 'paid',
        fallbacks: 1,
        prompt_tokens: 100 * calls,
        completion_tokens: 10 * calls,
        dollars: expect.closeTo(0.002 * calls),
      },
      { agent: 'sensible' },
    ]);
    expect(stats.behaviour).toContainEqual(
      expect.objectContaining({ agent: 'paid', metric: 'votes_on_wolves', chances: ballots, value: hits / ballots }),
    );
    expect(stats.ratings.agents).toContainEqual({
      agent: 'flawed',
      games: expect.any(Number),
      group: 1,
      rating: 0,
      rating_low: 0,
      rating_high: 0,
    });
  });

  test('weigh a pairing’s two sides equally, and say when only one was played', async () => {
    const where =
      "source = 'evaluation' AND (game_id < '4' OR game_id IN (SELECT game_id FROM seats WHERE agent = 'flawed' AND role = 'werewolf'))";
    const pairing = async (condition) =>
      (await cli.json('stats', '--where', condition)).by_pairing.find(
        ({ agent, opponent }) => agent === 'flawed' && opponent === 'random',
      );
    const sides = await cli.sql(`
      SELECT avg(reward) AS rate FROM (SELECT DISTINCT game_id, side, reward FROM seats WHERE agent = 'flawed') JOIN games USING (game_id)
      WHERE ${where} AND game_id IN (SELECT game_id FROM seats WHERE agent = 'random') GROUP BY side`);
    expect(await pairing(where)).toMatchObject({ win_rate: expect.closeTo((sides[0].rate + sides[1].rate) / 2, 9) });
    expect(await pairing(`${where} AND game_id >= '4'`)).toMatchObject({ sides: ['werewolves'] });
  });

  test('filter by agent, date and SQL', async () => {
    const [{ day, moment }] = await cli.sql(
      "SELECT max(stored_at)::DATE::VARCHAR AS day, max(stored_at) FILTER (source = 'evaluation') AS moment FROM games",
    );
    const games = async (...filter) => (await cli.json('stats', ...filter)).games;
    expect(await games('--agent', 'paid', '--until', day)).toBe(12);
    expect(await games('--until', moment)).toBe(360);
    expect(await games('--since', '2999-01-01')).toBe(0);
    expect(await games('--agent', 'random', '--where', "board = '7p_seer_guard' -- all of them")).toBe(240);
    expect(await cli.refusal('stats', '--since', '31/03/2026')).toContain('Expected a date such as 2026-03-31');
    expect(await cli.refusal('stats', '--agent', 'Paid')).toContain(
      'The agents who did: flawed, paid, random, sensible',
    );
    expect(await cli.refusal('stats', '--where', 'wnner = 1')).toContain('--where takes an SQL condition');
  });
});

describe('the offline test', () => {
  const offline = (agent, ...more) =>
    cli.json(
      'eval',
      'tested',
      '--offline',
      '--records',
      packagePath('data_sample'),
      '--set',
      'game.language=en',
      '--set',
      `agents.tested=${JSON.stringify(agent)}`,
      ...more,
    );
  const valuesOf = ({ metrics }) => Object.fromEntries(metrics.map(({ metric, value }) => [metric, value]));
  const ballots = () =>
    cli.sql(`
      SELECT count(*) AS ballots, sum(seats - 1) AS guesses, sum(wolves) AS wolves, count(*) FILTER (list_contains(pack, target)) AS hits
      FROM turns JOIN seats USING (game_id, seat) JOIN games USING (game_id)
      JOIN (SELECT game_id, count(*) AS seats, list(seat) FILTER (role = 'werewolf') AS pack, len(pack) AS wolves FROM seats GROUP BY game_id) USING (game_id)
      WHERE source = 'expert' AND language = 'en' AND kind = 'vote' AND side = 'village'`);

  test('scores an agent who abstains and calls everyone a wolf, beside the people who played, and pays once', async () => {
    using endpoint = await mockEndpoint((body) => {
      const keys = Object.keys(body.response_format.json_schema.schema.properties);
      return completion(
        JSON.stringify(Object.fromEntries(keys.map((key) => [key, key === 'vote' ? 'none' : 'werewolf']))),
      );
    });
    const agent = { ...endpoint.agent, revision: 'v1' };
    const result = await offline(agent);
    const [truth] = await ballots();
    expect(result).toMatchObject({ baseline: 'expert', games: 4, ballots: truth.ballots });
    expect(valuesOf(result)).toEqual({
      offline_vote_accuracy: 0,
      offline_abstentions: 1,
      offline_side_accuracy: truth.wolves / truth.guesses,
      offline_wolf_f1: (2 * truth.wolves) / (truth.guesses + truth.wolves),
      offline_fallback_rate: 0,
    });
    expect(result.metrics[0].baseline_value).toBe(truth.hits / truth.ballots);
    expect(endpoint.requests).toHaveLength(2 * truth.ballots);
    expect(JSON.stringify(endpoint.requests)).not.toContain('The Werewolves: ');
    expect((await offline(agent, 'random', '--max-calls', 0)).metrics[3].baseline_value).toBeGreaterThan(0);
  });

  test('counts an unusable answer as a miss, and gives no result if most are', async () => {
    using guessless = await mockEndpoint(() => completion('{"notes": "", "reason": "", "vote": "none"}'));
    expect(Object.values(valuesOf(await offline(guessless.agent)))).toEqual([0, 1, 0, 0, 0.5]);
    using useless = await mockEndpoint(() => completion('{}'));
    await expect(offline(useless.agent)).rejects.toThrow('were fallbacks');
  });
});

test('compare tells two runs apart by an edit to their code, and pairs their deals', async () => {
  const own = cliFor(scratch());
  const code = writeFile('agent.mjs', '');
  const config = writeFile('own.yaml', {
    game: { board: '7p_seer_witch', language: 'en' },
    agents: { mine: { type: 'code', code } },
  });
  for (const name of ['before', 'after']) {
    writeFileSync(code, `// ${name}\nexport default (turn) => turn.randomAnswer();`);
    await own.start('eval', 'mine', 'flawed', '--config', config, '--pairs', 30, '--name', name);
  }
  const { variants, metrics } = await own.json('compare', 'before', 'after', '--metric', 'win_rate');
  expect(variants.map(({ name, settings }) => [name, Object.keys(settings)])).toEqual(
    ['before', 'after'].map((name) => [name, ['agents.mine.code (content)']]),
  );
  const [, { difference, diff_high, value, value_high }] = metrics;
  expect(difference).toBe(0);
  expect(diff_high).toBeLessThan((value_high - value) / 2);
});
