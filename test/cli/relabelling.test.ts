import { beforeAll, describe, expect, test } from 'vitest';
import { overrule } from '../../src/labels/overrules.js';
import { Workspace } from '../../src/store/workspace.js';
import { completion, mockEndpoint } from '../support/endpoint.js';
import { casesIn, GAME, verdict } from '../support/games.js';
import { servedWorkspace } from '../support/worker.js';
import { writeFile } from '../support/workspace.js';

const { cli, workspace } = servedWorkspace();
const battle = (seating, games, more = {}) =>
  cli.json('battle', writeFile('battle.yaml', { game: GAME, battle: { games, seating }, ...more }), '--seed', 1);
let first;

beforeAll(async () => {
  first = await battle({ village: 'flawed', werewolves: 'sensible' }, 30);
  await battle({ self_play: 'random' }, 10);
});

test('other rules label any selection of stored games, and only those that they have not seen', async () => {
  const paper = (...filter) => cli.json('extract', '--rules', 'paper', ...filter);
  expect(await paper('--where', "winner = 'village'", '--batch', first.batch)).toMatchObject({
    games: first.winners.village,
    newly_labelled: first.winners.village,
  });
  expect(await paper('--agent', 'flawed')).toMatchObject({ games: 30, newly_labelled: 30 - first.winners.village });
  expect(await paper('--since', '2020-01-01')).toMatchObject({ games: 40, newly_labelled: 10 });
});

test('outcome labels every turn by its team’s result, and asks no judge', async () => {
  using judge = await mockEndpoint();
  const { dataset } = await cli.json(
    'dataset',
    'kto',
    '--rules',
    'outcome',
    '--set',
    'kto_dataset.balance=none',
    '--set',
    `agents.judge=${JSON.stringify(judge.agent)}`,
    '--set',
    'verification.judge=judge',
  );
  expect(
    await cli.sql(`SELECT count(*) FILTER (label IS DISTINCT FROM won) AS wrong, count(*) > 1000 AS many
                   FROM turns JOIN seats USING (game_id, seat) JOIN games USING (game_id)
                   LEFT JOIN (FROM dataset_rows WHERE dataset_id = '${dataset}') USING (game_id, turn) WHERE winner <> 'draw'`),
  ).toEqual([{ wrong: 0, many: true }]);
  expect(judge.requests).toEqual([]);
});

test('two rule sets are compared: what flipped, under which rule', async () => {
  expect(await cli.refusal('labels', 'diff', 'default', 'outcome')).toContain('The stored label sets: outcome, paper');
  await cli.json('extract');
  const diff = await cli.json('labels', 'diff', 'default', 'outcome');
  const flips = await cli.sql(`
    SELECT a.rule AS from_rule, b.rule AS to_rule, count(*) AS turns FROM labels a JOIN labels b USING (game_id, turn)
    WHERE a.rule_set = 'default' AND b.rule_set = 'outcome' AND a.good <> b.good GROUP BY ALL ORDER BY turns DESC, from_rule, to_rule`);
  expect(diff.changes.slice(0, flips.length)).toMatchObject(flips);
  expect(diff).toMatchObject({ games: 40, flipped: flips.reduce((total, { turns }) => total + turns, 0) });
  expect((await cli.start('labels', 'diff', 'default', 'outcome')).stdout).toMatch(
    /good → bad +\d+ +\w+ +team_lost +\w+\/\d+/,
  );
});

test('another balancing repeats no verdict, and a judge’s changes can be listed', async () => {
  using judge = await mockEndpoint((body) =>
    completion(JSON.stringify({ verdicts: casesIn(body).map((id) => verdict(id, { contradiction: id < 'case-8' })) })),
  );
  const config = writeFile('judge.yaml', {
    agents: { judge: judge.agent },
    verification: { judge: 'judge', batch_size: 16 },
  });
  const chosen = ['--config', config, '--agent', 'flawed'];
  const { verifier, rejected } = await cli.json('verify', ...chosen);
  await cli.json(
    'dataset',
    'kto',
    ...chosen,
    '--max-calls',
    0,
    '--where',
    'seed % 4 = 0',
    '--set',
    'kto_dataset.balance={label: {good: 0.3}}',
  );
  const { flipped, changes } = await cli.json('labels', 'diff', 'default', `default:${verifier}`);
  expect([flipped, rejected > 0]).toEqual([rejected, true]);
  expect(changes[0]).toMatchObject({ from: 'good', to: 'bad', to_rule: `${changes[0].from_rule} (rejected)` });
});

describe('counterfactual labels', () => {
  const forking = (settings, ...more) => [
    'extract',
    '--rules',
    'counterfactual',
    '--set',
    `labels.counterfactual=${JSON.stringify(settings)}`,
    ...more,
  ];

  test('are given only where another answer changes the wins beyond noise, and leave the statistics alone', async () => {
    const before = await cli.json('stats');
    const settings = { turns_per_game: 3, kinds: ['vote'], alternatives: 4, rollouts: 24 };
    const { variant, rules } = await cli.json(...forking(settings, '--batch', first.batch, '--agent', 'flawed'));
    expect(rules.map(({ count }) => count > 0)).toEqual([true, true]);
    const forks = await cli.sql(`
      SELECT agent, kind, good, list_avg(any_value(rewards) FILTER (answer = 0)) - avg(list_avg(rewards)) FILTER (answer > 0) AS gain
      FROM forks JOIN turns USING (game_id, turn) JOIN seats USING (game_id, seat)
      LEFT JOIN (FROM labels WHERE variant = '${variant}') USING (game_id, turn) GROUP BY game_id, turn, agent, kind, good`);
    expect(new Set(forks.map(({ agent, kind }) => `${agent} ${kind}`))).toEqual(new Set(['flawed vote']));
    expect(forks.filter(({ good, gain }) => good !== null && (good ? gain : -gain) < 0.1)).toEqual([]);
    const [played] = await cli.sql(
      'SELECT sum(len(rewards)) / count(DISTINCT fork_id) AS rollouts FROM forks WHERE len(rewards) > 0',
    );
    expect(played.rollouts).toBeLessThan(settings.rollouts);
    expect(await cli.json('stats')).toEqual(before);

    const { inputs, train_rows } = await cli.json(
      'dataset',
      'kto',
      ...forking(settings, '--batch', first.batch, '--agent', 'flawed').slice(1),
      '--set',
      'kto_dataset={balance: none, held_out: 0}',
    );
    expect([inputs.variant, train_rows]).toEqual([variant, rules[0].count + rules[1].count]);
  });

  test('run under the budget, and go on from where it stopped', async () => {
    using endpoint = await mockEndpoint();
    const agents = { paid: endpoint.agent };
    const { batch } = await battle({ village: 'paid', werewolves: 'sensible' }, 2, { agents });
    const fork = forking({ turns_per_game: 1, alternatives: 2, rollouts: 4 }, '--batch', batch);
    expect(await cli.refusal(...fork)).toContain('"paid" played in these games, and cannot be asked to play on');
    endpoint.requests.length = 0;
    expect(
      await cli.refusal(...fork, '--agent', 'paid', '--config', writeFile('paid.yaml', { agents }), '--max-calls', 30),
    ).toContain('30 calls is spent');
    expect(endpoint.requests).toHaveLength(30);
    const [{ run_id }] = await cli.json('resume', '--max-calls', 5000);
    const { spent } = await cli.json('runs', 'show', run_id);
    expect(endpoint.requests).toHaveLength(spent.calls);

    await cli.json(
      ...fork,
      '--agent',
      'paid',
      '--config',
      writeFile('paid.yaml', { agents }),
      '--seed',
      0,
      '--set',
      'labels.counterfactual.kinds=[vote, speech, action]',
      '--max-calls',
      0,
    );
  });

  test('can be played on by a script, so that only the other answers are paid for', async () => {
    using endpoint = await mockEndpoint();
    const agents = { cheap: endpoint.agent };
    const { batch, turns } = await battle({ self_play: 'cheap' }, 2, { agents });
    await cli.json(
      ...forking(
        { turns_per_game: 2, alternatives: 3, rollout_agent: 'sensible' },
        '--batch',
        batch,
        '--config',
        writeFile('cheap.yaml', { agents }),
      ),
    );
    expect(endpoint.requests).toHaveLength(turns + 2 * 2 * 3);
  });

  test('are made again when the agent that plays on changes behind its name', async () => {
    const { batch } = await battle({ self_play: 'sensible' }, 1);
    const fork = (type) =>
      cli.json(
        ...forking({ rollouts: 4, rollout_agent: 'other' }, '--batch', batch, '--set', `agents.other={type: ${type}}`),
      );
    expect([await fork('random'), await fork('scripted')]).toMatchObject(Array(2).fill({ newly_labelled: 1 }));
  });
});

test('a rebuilt dataset has every overruled turn, though resampling had dropped it, and lineage gives the notes', async () => {
  const thinned = ['--set', 'kto_dataset={held_out: 0, balance: {label: {good: 0.02, bad: 0.98}, rows: 50}}'];
  const { dataset } = await cli.json('dataset', 'kto', '--batch', first.batch, ...thinned);
  const rowsIn = (id) => `(FROM dataset_rows WHERE dataset_id = '${id}' AND copies > 0)`;
  const dropped = await cli.sql(
    `SELECT DISTINCT game_id, turn FROM labels JOIN batch_games USING (game_id) ANTI JOIN ${rowsIn(dataset)} USING (game_id, turn)
     WHERE batch_id = '${first.batch}' AND good ORDER BY ALL LIMIT 12`,
  );
  for (const turn of dropped) await overrule(Workspace.create(workspace), { ...turn, label: 'good', note: 'Mine.' });
  await overrule(Workspace.create(workspace), { ...dropped[0], label: 'bad' });

  const rebuilt = await cli.json('rebuild', dataset);
  expect([rebuilt.overrules.length, rebuilt.inputs.batches]).toEqual([12, [first.batch]]);
  expect(
    await cli.sql(
      `SELECT game_id, turn, r.label FROM ${rowsIn(rebuilt.dataset)} r JOIN overrules USING (game_id, turn) ORDER BY ALL`,
    ),
  ).toEqual(dropped.map((turn, index) => ({ ...turn, label: index > 0 })));
  expect(rebuilt.train_rows).toBeLessThan(70);
  expect((await cli.printed('lineage', rebuilt.dataset)).match(/(good|bad) +Mine\./g)).toHaveLength(12);
});
