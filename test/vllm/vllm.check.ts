// makto's own command lines, requests and adapters, against the code of the vLLM that it installs.
import { chmodSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { range, uniqBy } from 'es-toolkit';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { checkServing, SERVING_CHECKS } from '../../bench/serving/checks.js';
import { developmentPython, installer } from '../../scripts/development-python.js';
import { Endpoint, OUTSIDE_A_RUN } from '../../src/agents/endpoint.js';
import { battle } from '../../src/arena/battle.js';
import { packagePath } from '../../src/lib/package.js';
import { resolveModel } from '../../src/models/resolve.js';
import { serveModels } from '../../src/models/serve.js';
import { virtualEnvironment } from '../../src/runtime/python.js';
import { mockEndpoint } from '../support/endpoint.js';
import { GAME } from '../support/games.js';
import { withCards } from '../support/gpus.js';
import { SPY, tinyRun, trainFrom } from '../support/online.js';
import { scratch, stageContext, writeFile } from '../support/workspace.js';

/** On a CPU, vLLM cannot build these with room for an adapter. */
const MIXTURES = ['qwen3_moe', 'gpt_oss'];
const DENSE = ['llama', 'gemma2', 'gemma3_text', 'qwen3_5_text'];
// The first decides whether vLLM makes a process group for experts.
const ARCHITECTURES = [...MIXTURES, ...DENSE];
/** The base's, and the one that ends a turn, which only the trained model knows. */
const STOP_TOKENS = [258, 257];

const [models, servingWorkspace] = [scratch(), scratch()];
let python;
let withoutGpu;
beforeAll(async () => {
  python = join(await virtualEnvironment(['requirements-vllm.txt'], installer), 'python');
  withoutGpu = writeFile('vllm', `#!/bin/sh\nexec "${python}" "${packagePath('test/vllm/serve.py')}" "$@"\n`);
  chmodSync(withoutGpu, 0o755);
  await execa(await developmentPython(), [packagePath('test/vllm/make_models.py'), models, ...ARCHITECTURES], {
    env: { PYTHONPATH: packagePath('native') },
  });
  for (const architecture of ARCHITECTURES) {
    const base = await resolveModel(stageContext(), join(models, `${architecture}-base`));
    writeFile('manifest.json', { parent: base.name }, join(models, architecture));
    writeFile('report.json', { precision: 'bfloat16' }, join(models, architecture));
  }
});

async function serve(name, serving = {}, learns = undefined) {
  const context = stageContext({ serving: { engine: 'vllm', ...serving } });
  const model = await resolveModel(context, join(models, name));
  const servers = await serveModels(context, [{ model, settings: context.config.serving, learns }]);
  return { ...servers, address: servers.addressesOf(model)[0] };
}

describe('a LoRA model, with a key for another server in the environment,', () => {
  const WINDOW = 256;
  let servers;
  beforeAll(async () => {
    vi.stubEnv('MAKTO_VLLM', withoutGpu);
    vi.stubEnv('VLLM_API_KEY', 'sk-secret');
    servers = await serve('llama', { vllm_args: ['--max-model-len', WINDOW] });
  });
  afterAll(() => servers?.[Symbol.asyncDispose]());

  function ask(content, { schema, ...sampling } = {}) {
    const model = { type: 'compatible', ...servers.address, max_tokens: 16, retry_for_s: 0, ...sampling };
    const endpoint = new Endpoint('model', stageContext({ agents: { model } }).config.agents.model, OUTSIDE_A_RUN);
    return endpoint.complete({ messages: [{ role: 'user', content }], schema, seed: 1, halt: OUTSIDE_A_RUN.signal });
  }

  test('answers under its own name, and not as its base does', async () => {
    const { model } = servers.address;
    const [own, base] = [await ask('Hello'), await ask('Hello', { model: `${model}-base` })];
    expect(own.usage.model).toBe(model);
    expect(own.text).not.toBe(base.text);
  });

  test.each([GAME, SPY])('is held to every schema of the game %j', async (game) => {
    using recorder = await mockEndpoint();
    const context = stageContext({ game, agents: { model: recorder.agent } });
    await battle(context, 'battle', { games: 1, concurrency: 1, seating: { self_play: 'model' } });
    const schemas = recorder.requests.map(({ body }) => body.response_format.json_schema.schema);
    for (const schema of uniqBy(schemas, ({ required }) => required.join())) {
      const { text } = await ask('Your move?', { schema, max_tokens: 64, top_p: 0.9 });
      expect(text.replace(/\s/g, '')).toMatch(new RegExp(`^{"${schema.required[0]}":`));
    }
  });

  test('takes the answer format json', async () =>
    expect((await ask('Your move?', { schema: {}, answer_format: 'json' })).text).toMatch(/^{/));

  test('overflows whenever the context cuts its answer off', async () => {
    const overhead = (await ask('')).usage.prompt_tokens;
    const endless = { extra_body: { logit_bias: Object.fromEntries(STOP_TOKENS.map((token) => [token, -100])) } };
    // One token a byte.
    const askWith = (tokens) => ask('a'.repeat(tokens - overhead), { ...endless, schema: { const: 'z'.repeat(99) } });
    expect(await askWith(WINDOW - 16)).toMatchObject({ status: 'answered', cut_short: true });
    for (const tokens of [WINDOW - 15, ...range(WINDOW - 1, WINDOW + 2), 100 * WINDOW])
      expect(await askWith(tokens), `${tokens} tokens`).toMatchObject({
        status: 'overflow',
        window: tokens === WINDOW ? null : WINDOW,
      });
  });
});

test("in GRPO, the trainer agrees with vLLM's prompts, grammar and reading of each adapter", async () => {
  vi.stubEnv('MAKTO_VLLM', withoutGpu);
  const base = join(models, 'llama');
  const grpo = { base, learners: ['spies'], opponent: 'flawed', updates: 3, tasks: 2, validate_every: null };
  const settings = tinyRun(
    SPY,
    { ...grpo, lora: { rank: 4 }, learning_rate: 0.02, precision: 'fp32' },
    {
      demonstrations: null,
      sft: {},
      serving: { engine: 'vllm' },
      sampling: { max_tokens: 64, temperature: 0.7, retry_for_s: 0 },
    },
  );
  const { workspace } = await trainFrom(base, settings);
  const valuesOf = async (metric) =>
    (await workspace.query('FROM updates WHERE metric = $metric ORDER BY update', { metric })).map(
      ({ value }) => value,
    );
  const gaps = await valuesOf('sampling/disagreement');
  expect(gaps).toHaveLength(3);
  // vLLM keeps an adapter in bf16.
  expect(Math.max(...gaps)).toBeLessThan(0.005);
  // Update 3 is played by the weights of update 1, which are this far from the first.
  expect((await valuesOf('sampling/sampling_logp_difference/mean'))[1]).toBeGreaterThan(0.05);
});

test.each(Object.keys(SERVING_CHECKS))("the check of a card's serving passes: %s", async (name) => {
  const env = { ...withCards(1), MAKTO_VLLM: withoutGpu, MAKTO_PYTHON: await developmentPython() };
  expect(await checkServing(name, servingWorkspace, env)).toMatchObject({ failures: [] });
});

describe('vLLM configures and loads', () => {
  let outcomes;
  beforeAll(async () => {
    const starts = join(scratch(), 'starts.jsonl');
    vi.stubEnv('MAKTO_VLLM', packagePath('test/support/vllm-stand-in.js'));
    vi.stubEnv('VLLM_STARTS', starts);
    const commandLines = {};
    const record = async (label, name, learns, serving) => {
      await using _servers = await serve(name, serving, learns);
      commandLines[label] = JSON.parse(readFileSync(starts, 'utf8').trim().split('\n').at(-1)).argv;
    };
    for (const name of ARCHITECTURES) {
      if (name === 'llama') await record('fp8', name, undefined, { quantization: 'fp8' });
      if (name !== 'gpt_oss') await record(name, name);
      if (!MIXTURES.includes(name)) await record(`${name} learning`, name, { lora: { rank: 4 }, precision: 'bf16' });
      rmSync(join(models, name, 'manifest.json'));
      await record(`${name} merged`, name);
    }
    const report = join(scratch(), 'report.json');
    await execa(python, [packagePath('test/vllm/load.py'), JSON.stringify(commandLines), report], {
      env: { VLLM_NO_USAGE_STATS: '1' },
    });
    outcomes = JSON.parse(readFileSync(report, 'utf8'));
  });

  const common = { rounded: [], caches_prefixes: true, stop_tokens: STOP_TOKENS, sampling_defaults: {} };

  test.each(['qwen3_moe', 'qwen3_moe merged', 'gpt_oss merged'])('%s in float32', (label) =>
    expect(outcomes[label]).toEqual({ ...common, adapters: 0, dtype: 'torch.float32' }),
  );

  test('every matrix of a dense model in 8 bits, under its adapter', () =>
    expect(outcomes.fp8).toMatchObject({ adapters: 1, rounded: ['Fp8PerTensorOnlineLinearMethod'] }));

  test.each(DENSE)('%s with its adapter, as a learner, and merged', (name) => {
    expect(outcomes[name]).toEqual({ ...common, adapters: 1, dtype: 'torch.bfloat16' });
    // Left to itself, it rounds float32 as the trainer does.
    expect(outcomes[`${name} learning`]).toEqual({ ...common, adapters: 0, dtype: 'torch.bfloat16' });
    const dtype = name === 'qwen3_5_text' ? 'torch.float16' : 'torch.float32';
    expect(outcomes[`${name} merged`]).toEqual({ ...common, adapters: 0, dtype });
  });
});
