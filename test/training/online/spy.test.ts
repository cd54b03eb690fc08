import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { tableFromIPC } from 'apache-arrow';
import { intersection, once } from 'es-toolkit';
import { execa } from 'execa';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { developmentPython } from '../../../scripts/development-python.js';
import { signed } from '../../../src/lib/figures.js';
import { packagePath } from '../../../src/lib/package.js';
import { Workspace } from '../../../src/store/workspace.js';
import { deliver, inboxFile } from '../../../src/training/online/rollouts.js';
import { cellsOf, startUi, textOf, visit } from '../../support/browser.js';
import { cliFor, processesMentioning } from '../../support/cli.js';
import { answersJournalled, completion, legalAnswer, mockEndpoint, refusal } from '../../support/endpoint.js';
import { eventually } from '../../support/eventually.js';
import { expectPrinted } from '../../support/figures.js';
import { withCards } from '../../support/gpus.js';
import { LONG } from '../../support/long.js';
import { distance, runIn, SPY, tinyRun, trainFrom, weightsOf } from '../../support/online.js';
import { scratch, writeFile } from '../../support/workspace.js';

let adversarial;
let base;
beforeAll(async () => {
  adversarial = await runIn(tinyRun(SPY, { learners: ['civilians', 'spies'], group_size: 6, staleness: 0 }));
  base = join(adversarial.workspace, 'models', adversarial.result.sft_model);
});

/** From the model that the adversarial run began with. */
const withoutWarmStart = (grpo, more) => tinyRun(SPY, { base, ...grpo }, { demonstrations: null, sft: {}, ...more });

describe('an adversarial run', () => {
  test("changes both models' weights, differently", () => {
    const { workspace, result } = adversarial;
    const models = [result.sft_model, ...result.online.learners.map(({ model }) => model)];
    const [start, civilians, spies] = models.map((model) => weightsOf(workspace, model));
    expect(Math.min(distance(start, civilians), distance(start, spies), distance(civilians, spies))).toBeGreaterThan(
      0.01,
    );
    expect(result.evaluations).toHaveLength(2);
  });

  test.each([
    ['civilians', 'civilian'],
    ['spies', 'spy'],
  ])('hands the trainer of the %s every call of a %s, with their reward, and no other', async (side, role) => {
    const { cli, workspace, result } = adversarial;
    const learner = { ...result.online.learners.find((each) => each.side === side), inbox: scratch() };
    await deliver(Workspace.open(workspace), { settings: { staleness: 0 } }, learner, 2);
    const delivered = tableFromIPC(readFileSync(inboxFile(learner, 2))).toArray();

    // Found by what the prompt told the player, which owes nothing to the seating.
    const calls = await cli.sql(
      `SELECT game_id, prompt_ids, completion_ids, model, winner FROM samples JOIN turns USING (game_id, turn) JOIN games USING (game_id)
       WHERE weights = 1 AND prompt LIKE '${role} to %' ORDER BY game_id, turn`,
    );
    expect(calls.length).toBeGreaterThan(50);
    expect(delivered.map((call) => [call.episode, [...call.prompt_ids], [...call.completion_ids]])).toEqual(
      calls.map((call) => [`${call.game_id}/${side}`, call.prompt_ids, call.completion_ids]),
    );
    expect(new Set(calls.map(({ model }) => model))).toEqual(new Set([`${learner.model}@1`]));
    const moved = delivered.flatMap(({ advantage }, index) =>
      advantage === 0 ? [] : [advantage > 0 === (calls[index].winner === side)],
    );
    expect(new Set(moved)).toEqual(new Set([true]));
  });

  test('makes exactly 3 groups of 6 for each update and model, each group on one scenario', async () => {
    const groups = await adversarial.cli.sql(
      `SELECT count(*) AS episodes, count(DISTINCT options) AS scenarios, count(DISTINCT seed) AS deals
       FROM episodes JOIN games USING (game_id) GROUP BY model, update, task_id`,
    );
    expect(groups).toEqual(Array(2 * 2 * 3).fill({ episodes: 6, scenarios: 1, deals: 6 }));
  });

  test('has trainer and sampler agree before every update', async () => {
    const gaps = await adversarial.cli.sql("FROM updates WHERE metric = 'sampling/sampling_logp_difference/max'");
    expect(gaps.length).toBeGreaterThan(2);
    expect(Math.max(...gaps.map(({ value }) => value))).toBeLessThan(1e-4);
  });

  test('writes metrics that TensorBoard reads', async () => {
    const { cli, workspace, result } = adversarial;
    const { stdout } = await execa(await developmentPython(), [
      packagePath('test/support/read_tensorboard.py'),
      join(workspace, 'tensorboard', result.grpo_model),
    ]);
    const stored = await cli.sql(
      `FROM updates WHERE model = '${result.grpo_model}' AND metric = 'reward' ORDER BY update`,
    );
    const scalars = JSON.parse(stdout);
    expect(scalars.reward).toEqual(stored.map(({ update, value }) => [update, expect.closeTo(value, 6)]));
    expect(scalars['val/win_rate'].map(([step]) => step)).toEqual([0, 2]);
  });

  test('is shown by the monitor, in the terminal and the browser, from where its games open', async () => {
    const { cli, result } = adversarial;
    const { stdout } = await cli.start('monitor');
    expect(stdout).toMatch(/episodes\W+18 of 18.*groups with no signal.*task-6\W+6\W+\d\.\d\d ± \d\.\d\d/s);
    expect(stdout).toMatch(/against 0\.3\d when everyone plays at random.*against 0\.6\d/s);

    const page = await visit(`${(await startUi(cli)).url}/runs/${result.run_id}`);
    const card = page.locator('section', { hasText: 'The spies:' });
    await textOf(card).toMatch(/dashes are random play.*Complete groups\s+3 of 3/s);
    await card.getByText('Reward by task').click();
    expect((await cellsOf(card.locator('table'))).map(([task]) => task)).toEqual(['task-4', 'task-5', 'task-6']);
    await expectPrinted(card.locator('table'), stdout, { columns: 3 });

    const { learners } = await cli.json('monitor');
    const { update, value } = learners.at(-1).curves['val/reward'].at(-1);
    await card.locator('svg circle').last().hover({ force: true });
    await eventually(() => card.locator('[aria-label=tip]').first().textContent()).toContain(
      `validation, update ${update}: ${value.toFixed(3)}`,
    );

    await card.locator('table a').first().click();
    await page.getByText('Round 1').first().waitFor();
    const [episode] = await cli.sql(
      `FROM episodes WHERE side = 'spies' AND game_id = '${/games\/(\w+)/.exec(page.url())[1]}'`,
    );
    await textOf(page.getByRole('region', { name: 'Result' })).toContain(
      `advantage ${signed(episode.advantage, 2)} for the spies, in update ${episode.update}`,
    );
    await page.keyboard.press('End');
    const [{ options }] = await cli.sql(`FROM games WHERE game_id = '${/games\/(\w+)/.exec(page.url())[1]}'`);
    await textOf(page.locator('main')).toContain(JSON.parse(options).spy_word);
  });
});

describe('against a fixed opponent behind an API', () => {
  const EPISODES = 'SELECT * FROM episodes ORDER BY ALL';
  const byTool = ({ tools: [{ function: tool }], ...body }) => {
    const answer = legalAnswer({ ...body, response_format: { json_schema: { schema: tool.parameters } } });
    return completion(null, { message: { tool_calls: [{ function: { name: tool.name, arguments: answer } }] } });
  };

  test(
    'a run killed in mid-rollout and in mid-update loses no episode, and applies no update twice',
    LONG,
    async () => {
      const gate = { limit: Number.POSITIVE_INFINITY, held: 0, outages: 0, beforeAnswer() {} };
      using spies = await mockEndpoint(async (body, { count }) => {
        await gate.beforeAnswer();
        if (gate.outages > 0 && gate.outages--) return refusal(500, { message: 'down' });
        return count > gate.limit && ++gate.held ? 'handled' : byTool(body);
      });
      const settings = withoutWarmStart(
        { opponent: 'api', updates: 3, iterations: 40, validate_every: null },
        { agents: { api: { ...spies.agent, answer_format: 'tool' } } },
      );
      const unbroken = await trainFrom(base, settings);
      const calls = spies.requests.splice(0).length;

      const workspace = scratch();
      const cli = cliFor(workspace);
      const killWhen = async (command, moment) => {
        await expect.poll(moment, { timeout: 300_000 }).toBe(true);
        await execa('kill', ['-9', ...(await processesMentioning(workspace)).map(String)], { reject: false });
        await command;
      };
      Object.assign(gate, { limit: 25, outages: 5 });
      const settled = () => gate.held > 0 && answersJournalled(workspace) === 25 - 5;
      await killWhen(cli.start('run', writeFile('run.yaml', settings)), settled);
      await eventually(async () => (await cli.start('monitor')).stdout).toContain(
        'The run is interrupted, so nothing is trained',
      );
      gate.limit = Number.POSITIVE_INFINITY;
      const has = (...path) =>
        readdirSync(join(workspace, 'training')).some((id) =>
          existsSync(join(workspace, 'training', id, 'civilians', ...path)),
        );
      const freezeTrainer = once(async () => {
        const [ours, trainers] = await Promise.all([workspace, 'makto_native.train'].map(processesMentioning));
        await execa('kill', ['-STOP', ...intersection(ours, trainers).map(String)]);
      });
      gate.beforeAnswer = () => has('inbox', '2.arrow') && freezeTrainer();
      // The third update's episodes are in, so no call is in flight, and the trainer has been frozen since they began.
      await killWhen(cli.start('resume'), () => has('inbox', '3.arrow'));
      expect([has('weights', '1'), has('weights', '3')]).toEqual([true, false]);
      const [{ grpo_model }] = await cli.json('resume');

      expect(await cli.sql(EPISODES)).toEqual(await unbroken.workspace.query(EPISODES));
      expect(await cli.sql('SELECT update, weights, count(*) AS n FROM episodes GROUP BY ALL ORDER BY ALL')).toEqual(
        [0, 0, 1].map((weights, index) => ({ update: index + 1, weights, n: 12 })),
      );
      const [{ evaluating }] = await cli.sql(
        "SELECT count(*) AS evaluating FROM turns JOIN seats USING (game_id, seat) JOIN games USING (game_id) WHERE agent = 'api' AND source = 'evaluation'",
      );
      expect(spies.requests).toHaveLength(calls + evaluating + gate.held + 5);
      const [resumed, whole] = [workspace, unbroken.workspace.root].map((root) => weightsOf(root, grpo_model));
      expect(distance(resumed, whole)).toBeLessThan(
        0.01 * distance(weightsOf(adversarial.workspace, adversarial.result.sft_model), whole),
      );
      expect(await cli.sql('SELECT DISTINCT role FROM samples JOIN seats USING (game_id, seat)')).toEqual([
        { role: 'civilian' },
      ]);
      expect(await cli.sql('FROM turns WHERE fallback')).toEqual([]);
      expect(readdirSync(join(workspace, 'training'))).toEqual([]);
    },
  );
});

test('one vLLM server stays up and is handed each adapter, and unusable answers are diagnosed', async () => {
  const starts = join(scratch(), 'starts.jsonl');
  vi.stubEnv('MAKTO_VLLM', packagePath('test/support/vllm-stand-in.js'));
  vi.stubEnv('VLLM_STARTS', starts);
  const {
    learners: [{ model }],
    logged,
  } = await trainFrom(
    base,
    withoutWarmStart(
      { opponent: 'flawed', updates: 3, staleness: 0, lora: { rank: 12 } },
      { serving: { engine: 'vllm' }, sampling: { answer_format: 'text', top_p: 0.5 } },
    ),
  );

  const [start, ...told] = readFileSync(starts, 'utf8').trim().split('\n').map(JSON.parse);
  expect(start.values).toMatchObject({
    'enable-lora': true,
    'max-lora-rank': '16',
    'logprobs-mode': 'processed_logprobs',
  });
  expect(told).toEqual(
    [1, 2, 3].flatMap((update) => [{ loaded: `${model}@${update}` }, { unloaded: `${model}@${update}` }]).slice(0, -1),
  );
  expect(logged()).toContain("100.0% of the model's turns had no usable answer");
});

test('on one card, vLLM sleeps while the trainer works, and is given whole weights once it has woken', async () => {
  const starts = join(scratch(), 'starts.jsonl');
  const env = { ...withCards(1), MAKTO_VLLM: packagePath('test/support/vllm-stand-in.js'), VLLM_STARTS: starts };
  for (const [name, value] of Object.entries({ ...env, CUDA_VISIBLE_DEVICES: undefined })) vi.stubEnv(name, value);
  const grpo = { opponent: 'flawed', updates: 2, staleness: 0, validate_every: null, device: 'auto' };
  await trainFrom(base, withoutWarmStart(grpo, { serving: { engine: 'vllm' }, sampling: { answer_format: 'text' } }));
  const [start, ...told] = readFileSync(starts, 'utf8').trim().split('\n').map(JSON.parse);
  expect(start.values).toMatchObject({ 'enable-sleep-mode': true, 'gpu-memory-utilization': '0.85' });
  expect(told.map((each) => each.told)).toEqual([
    ...['sleep', 'wake', 'sleep'],
    ...['wake', 'reload_weights 1', 'forget prefixes', 'sleep'],
  ]);
});

test('KTO learns Who is the Spy from outcomes', LONG, async () => {
  const { cli, result } = await runIn({
    ...tinyRun(SPY, null, { demonstrations: null, sft: {}, use: { sft_model: base } }),
    battle: { games: 12 },
    kto: { max_steps: 2, learning_rate: 1e-3, device: 'cpu' },
  });
  const rows = await cli.sql(
    'SELECT DISTINCT label, won FROM dataset_rows JOIN turns USING (game_id, turn) JOIN seats USING (game_id, seat) ORDER BY ALL',
  );
  expect(rows).toEqual([false, true].map((won) => ({ label: won, won })));
  expect(result.evaluations[0]).toMatchObject({ candidate: result.kto_model });
});
