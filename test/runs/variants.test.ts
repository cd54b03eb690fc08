import { dirname, join } from 'node:path';
import { range } from 'es-toolkit';
import { expect, test } from 'vitest';
import { estimateRun } from '../../src/runs/estimate.js';
import { inputOf, parseRequest } from '../../src/runs/request.js';
import { runsOf } from '../../src/runs/sweep-runs.js';
import { Workspace } from '../../src/store/workspace.js';
import { scratch, writeFile } from '../support/workspace.js';

const sweepOf = (input) => parseRequest('sweep', { config: 'smoke', ...input }, 'id');
const configsOf = (input) => runsOf(sweepOf(input)).map(({ config }) => config);

test('named variants cross with varied values, seed by seed', () => {
  const set = { sweep: { variants: { plain: null, hot: { 'sampling.temperature': 1.5 } } } };
  const runs = runsOf(sweepOf({ set, vary: { 'kto.beta': [0.1, 0.3] }, seeds: [7, 8] }));
  expect(
    runs
      .slice(0, 5)
      .map(({ sweep, config }) => [sweep.variant, config.sampling.temperature, config.kto.beta, config.seed]),
  ).toEqual([
    ['plain, 0.1', 1, 0.1, 7],
    ['plain, 0.3', 1, 0.3, 7],
    ['hot, 0.1', 1.5, 0.1, 7],
    ['hot, 0.3', 1.5, 0.3, 7],
    ['plain, 0.1', 1, 0.1, 8],
  ]);
});

test('a variant is the config that makto run would load with the same changes, also when the sweep goes on', () => {
  const config = writeFile('config.yaml', {
    kto: { beta: 0.2 },
    battle: { games: 5, seating: { pool: { champion: 1, random: 1 } } },
    sweep: {
      variants: {
        adapter: { kto: { lora: {} } },
        pairs: { objective: 'dpo' },
        alone: { battle: { seating: { self_play: 'champion' } } },
        prompted: { 'sampling.system_prompt': './prompt.md' },
      },
    },
  });
  writeFile('prompt.md', 'Be brief.', dirname(config));
  const sweep = sweepOf({ config });
  const [adapter, pairs, alone, prompted] = runsOf(sweep).map((run) => run.config);
  expect(adapter.kto).toMatchObject({ beta: 0.2, learning_rate: 1e-5 });
  expect(pairs.labels.rules).toBe('counterfactual');
  expect([alone.battle.games, alone.battle.seating]).toEqual([5, { self_play: 'champion' }]);
  expect(prompted.sampling.system_prompt.file).toBe(join(dirname(config), 'prompt.md'));
  expect(parseRequest('sweep', JSON.parse(JSON.stringify(inputOf(sweep))), 'id')).toEqual(sweep);
});

test('one variant changes no other', () => {
  const configs = configsOf({ set: { kto: { max_steps: 3 } }, vary: { 'kto.lora': [{ rank: 4 }, null] } });
  expect(configs.map(({ kto }) => [kto.max_steps, kto.lora?.rank])).toEqual([
    [3, 4],
    [3, undefined],
  ]);
});

test.each([
  [{ vary: { 'kto.betta': [1, 2] } }, 'variant "1": kto.betta: unknown key'],
  [{ vary: { 'labels.rules': ['default', 'outcom'] } }, 'variant "outcom": labels.rules: Werewolf has no "outcom"'],
  [{ vary: { 'evaluation.board': ['9p'] } }, 'variant "9p": evaluation.board: expected one of'],
  [{ vary: { seed: [1, 2] } }, 'list them in --seeds'],
  [{ vary: { 'kto.beta': [0.1, 0.1] } }, 'are the same'],
  [{ seeds: [1, 1] }, 'a seed is given twice'],
  [{ vary: { 'kto.beta': [0.1, 0.2] }, baseline: 'full' }, 'no variant "full"; choose from "0.1", "0.2"'],
  [{ vary: { a: range(100), b: range(100), c: range(100), d: range(100), e: range(100) } }, 'at most 64 variants'],
  [{ set: { 'agents.me': { type: 'human' } } }, 'cannot seat a person'],
  [{ max_cost: 1, vary: { 'agents.x': [{ type: 'openai', model: 'm' }] } }, 'needs agent "x" to have a price'],
])('refusal %# comes before anything runs', (input, message) => {
  expect(() => sweepOf(input)).toThrow(message);
});

test('a dry run counts once what variants share, and again what they do not', async () => {
  const callsIn = async (input) => {
    const { stages } = await estimateRun(Workspace.open(scratch()), sweepOf(input));
    return ['battle', 'evaluate'].map((name) => stages.find(({ stage }) => stage === name).calls);
  };
  const [battle, evaluation] = await callsIn({});
  const times = async (input) =>
    (await callsIn(input)).map((calls, index) => Math.round(calls / [battle, evaluation][index]));
  expect(await times({ vary: { 'labels.rules': ['default', 'outcome'] } })).toEqual([1, 2]);
  expect(await times({ vary: { 'kto.beta': [0.1, 0.2, 0.3] } })).toEqual([1, 3]);
  expect(await times({ vary: { 'sft.epochs': [1, 2] } })).toEqual([2, 2]);
});

test('the shipped ablations play the Hunter board in SFT and in one evaluation only', () => {
  const configs = configsOf({ config: 'ablations', seeds: [1] });
  expect(configs.map(({ game, evaluation }) => [game.board, evaluation.board].join())).toEqual([
    ...Array(4).fill('9p_seer_witch_guard,'),
    '9p_seer_witch_guard,9p_seer_witch_hunter',
  ]);
});
