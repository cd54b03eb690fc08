import { once } from 'node:events';
import { readdirSync, statfsSync } from 'node:fs';
import { createServer } from 'node:http';
import { afterAll, expect, test, vi } from 'vitest';
import { packagePath } from '../../src/lib/package.js';
import { fitOf } from '../../src/runs/fit.js';
import { parseRequest } from '../../src/runs/request.js';
import { Workspace } from '../../src/store/workspace.js';
import { cliFor } from '../support/cli.js';
import { mockEndpoint } from '../support/endpoint.js';
import { withCards } from '../support/gpus.js';
import { scratch, writeFile } from '../support/workspace.js';

const QWEN_14B = {
  model_type: 'qwen2',
  hidden_size: 5120,
  intermediate_size: 13_824,
  num_hidden_layers: 48,
  num_attention_heads: 40,
  num_key_value_heads: 8,
  vocab_size: 152_064,
  max_position_embeddings: 32_768,
  tie_word_embeddings: false,
};
const { bavail, bsize } = statfsSync(scratch());
const CONFIGS = {
  'Qwen/Qwen2.5-14B-Instruct': QWEN_14B,
  'lab/small': { ...QWEN_14B, hidden_size: 1280, intermediate_size: 5120, num_hidden_layers: 24 },
  // Its weights take twice the disk that is free here.
  'lab/vast': { ...QWEN_14B, num_hidden_layers: Math.ceil((bavail * bsize) / 275e6) },
};
const hub = createServer(({ url }, response) =>
  response.end(JSON.stringify(CONFIGS[url.split('/').slice(1, 3).join('/')] ?? { error: 'Not found' })),
).listen(0, '127.0.0.1');
await once(hub, 'listening');
afterAll(() => hub.close());

const hubEnvironment = () => ({
  CUDA_VISIBLE_DEVICES: undefined,
  HF_HOME: scratch(),
  HF_HUB_OFFLINE: '0',
  HF_ENDPOINT: `http://127.0.0.1:${hub.address().port}`,
});
const machine = (cards, workspace = scratch()) =>
  cliFor(workspace, { ...(cards > 0 && withCards(cards)), ...hubEnvironment() });
const configOf = (base, more = {}) =>
  writeFile('run.yaml', { demonstrations: { agent: 'random', games: 2 }, sft: { base }, ...more });
const FULL_14B = configOf('Qwen/Qwen2.5-14B-Instruct');
const aboutGpus = ({ obstacles }) => obstacles.filter((obstacle) => obstacle.includes('GPU'));
const optionsIn = (obstacle) => [...obstacle.matchAll(/--set '?([^' \n]+)/g)].map(([, setting]) => setting);
const asFlags = (settings) => settings.flatMap((setting) => ['--set', setting]);

test('the config for one card fits in 24 GB, with one server for both of its models', async () => {
  const records = ['--records', packagePath('data_sample')];
  const estimate = await machine(1).json('run', 'qwen2.5-14b-24gb', ...records, '--dry-run');
  expect(aboutGpus(estimate)).toEqual([]);
  expect(estimate.download_bytes / 29.54e9).toBeCloseTo(1, 2);
  const sizes = estimate.placement.map(({ stage, memory_bytes }) => [stage, Math.round(memory_bytes / 2 ** 30)]);
  expect(Object.fromEntries(sizes)).toEqual({ sft: 16, battle: 18, kto: 16, evaluate: 18 });
  expect(sizes).toHaveLength(4);
});

test.each([1, 4])(
  'on %i cards, the change that is named makes a 14B model fit, and no part of it can be left out',
  async (cards) => {
    const obstaclesWith = async (settings) =>
      aboutGpus(await machine(cards).json('run', FULL_14B, ...asFlags(settings), '--dry-run'));
    const [obstacle] = await obstaclesWith([]);
    expect(obstacle).toMatch(/^sft: the trainer.* needs at least \d+\.\d GiB of a GPU, and would have 24\.0 GiB/);
    const remedy = optionsIn(obstacle);
    expect(remedy.includes('sft.quantization=nf4')).toBe(cards === 1);
    expect(await obstaclesWith(remedy)).toEqual([]);
    // Quantisation is refused without an adapter.
    for (const part of remedy.filter((each) => cards > 1 || !each.includes('lora')))
      expect(await obstaclesWith(remedy.filter((each) => each !== part)), part).toHaveLength(1);
  },
);

test('a run that cannot fit is refused before any call or download', async () => {
  using endpoint = await mockEndpoint();
  const paid = {
    agents: { paid: endpoint.agent },
    demonstrations: { agent: 'paid', games: 2 },
    verification: { judge: 'paid' },
  };
  const workspace = scratch();
  const said = await machine(1, workspace).refusal('run', configOf('Qwen/Qwen2.5-14B-Instruct', paid));
  expect(said).toContain('The smallest change with which the whole run fits');
  expect([endpoint.requests, readdirSync(workspace).filter((name) => name === 'games')]).toEqual([[], []]);
});

test('the disk is checked with no GPU too, and a model that cannot be sized is said not to count', async () => {
  const obstaclesOf = async (base) => (await machine(0).json('run', configOf(base), '--dry-run')).obstacles;
  expect(await obstaclesOf('lab/vast')).toEqual([expect.stringContaining('Set HF_HOME')]);
  const { stdout } = await machine(1).start('run', configOf('lab/unknown'), '--dry-run');
  expect(stdout).toContain('The memory and disk for lab/unknown are not counted');
  expect(stdout).not.toContain('would be refused');
});

test.each([
  ['on the larger of two cards', ['sft.gpus=[1]', 'kto.gpus=[1]', 'serving.gpus=[1]'], true],
  ['on both of them', [], false],
  ['with the check turned off', ['check_fit=false'], true],
])('a run %s is judged by those that it uses', async (_name, settings, fits) => {
  const cli = cliFor(scratch(), { ...hubEnvironment(), ...withCards(2, '$((2048 + 80000 * gpu))') });
  const estimate = await cli.json('run', configOf('lab/small'), ...asFlags(settings), '--dry-run');
  expect(aboutGpus(estimate).length === 0).toBe(fits);
});

test('a worker is not asked for room for the models of other queues', async () => {
  for (const [name, value] of Object.entries(hubEnvironment())) vi.stubEnv(name, value);
  const run = parseRequest('makto', { config: configOf('lab/vast') }, 'run');
  expect(await fitOf(Workspace.create(scratch()), run, [], 0)).toMatchObject({ download_bytes: 0, obstacles: [] });
});

test('online training on one card has all of it in turn, for the server and for the trainer', async () => {
  const config = configOf('lab/small', { grpo: { learners: ['village'], opponent: 'random' } });
  const estimate = await machine(1).json('run', config, '--dry-run');
  expect(aboutGpus(estimate)).toEqual([]);
  expect(estimate.placement.filter(({ stage }) => stage === 'grpo')).toMatchObject([
    { gpus: [0], memory_share: null },
    { gpus: [0], memory_share: 0.85, sleeps: true },
  ]);
});
