import { chmodSync, cpSync, existsSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { battle } from '../../src/arena/battle.js';
import { evaluate } from '../../src/evaluation/evaluate.js';
import { packagePath } from '../../src/lib/package.js';
import { resolveModel } from '../../src/models/resolve.js';
import { weightsAsTrained } from '../../src/models/vllm-weights.js';
import { processesMentioning } from '../support/cli.js';
import { GAME } from '../support/games.js';
import { scratch, stageContext, writeFile } from '../support/workspace.js';

let starts;
beforeEach(() => {
  const nvidiaSmi = writeFile('nvidia-smi', '#!/bin/sh\necho 0\n');
  chmodSync(nvidiaSmi, 0o755);
  starts = join(scratch(), 'starts.jsonl');
  vi.stubEnv('PATH', dirname(nvidiaSmi) + delimiter + process.env.PATH);
  vi.stubEnv('CUDA_VISIBLE_DEVICES', undefined);
  vi.stubEnv('MAKTO_VLLM', packagePath('test/support/vllm-stand-in.js'));
  vi.stubEnv('VLLM_STARTS', starts);
});
afterEach(() => vi.unstubAllEnvs());

function checkpoint(weights, folder = scratch()) {
  writeFile('config.json', {}, folder);
  writeFile('model.safetensors', weights, folder);
  return folder;
}
const started = () =>
  readFileSync(starts, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
const selfPlay = (context, model) =>
  battle(context, 'battle', { games: 1, concurrency: 1, seating: { self_play: model } });

test('with a GPU, each checkpoint gets a vLLM server for just as long as it plays', async () => {
  const [candidate, baseline] = [checkpoint('new'), checkpoint('old')];
  const context = stageContext({ game: GAME, serving: { vllm_args: ['--max-model-len', 4096] } });
  await evaluate(context, { candidate, baseline, pairs: 1 });
  expect(
    started()
      .map(({ positionals }) => positionals.join())
      .sort(),
  ).toEqual([`serve,${candidate}`, `serve,${baseline}`].sort());
  expect(started()[1]).toMatchObject({
    gpus: '0',
    values: { host: '127.0.0.1', 'gpu-memory-utilization': '0.45', 'max-model-len': '4096' },
  });
  expect([...(await processesMentioning(candidate)), ...(await processesMentioning(baseline))]).toEqual([]);

  await evaluate(context, { candidate, baseline, pairs: 1 });
  expect(started()).toHaveLength(2);
});

test('new weights in an old folder get a new served name, which each turn records', async () => {
  const context = stageContext({ game: GAME });
  const folder = checkpoint('round 1');
  await selfPlay(context, folder);
  await selfPlay(context, checkpoint('round 2', folder));
  const names = started().map(({ values }) => values['served-model-name']);
  expect(new Set(names).size).toBe(2);
  const games = await context.workspace.query('SELECT DISTINCT game_id, model FROM turns ORDER BY model');
  expect(games.map(({ model }) => model)).toEqual(names.sort());
});

test('a server that cannot start, or dies, ends the attempt with its own words', async () => {
  const tooSmall = stageContext({ game: GAME, serving: { vllm_args: ['--max-model-len', 1] } });
  await expect(selfPlay(tooSmall, checkpoint('x'))).rejects.toThrow(/exited.*The model does not fit/s);
  vi.stubEnv('VLLM_CRASH_AFTER', '3');
  await expect(selfPlay(stageContext({ game: GAME }), checkpoint('x'))).rejects.toThrow(/The server of .* exited/);
});

test("vLLM starts with its own programs on PATH, without usage reports, and without the user's key", async () => {
  const link = join(scratch(), 'vllm');
  symlinkSync(process.env.MAKTO_VLLM, link);
  vi.stubEnv('MAKTO_VLLM', link);
  vi.stubEnv('VLLM_API_KEY', 'sk-secret');
  await selfPlay(stageContext({ game: GAME }), checkpoint('x'));
  expect(started()[0].env).toEqual({
    PATH: packagePath('test/support') + delimiter + process.env.PATH,
    VLLM_API_KEY: '',
    VLLM_NO_USAGE_STATS: '1',
  });
});

test.each([
  ['VLLM_STAND_IN_VERSION', '0.9.2+cu128', /has vLLM 0\.9\.2\+cu128, which is too old for makto\. Install vllm==/],
  ['VLLM_STAND_IN_VERSION', 'No module named vllm', /has no working vLLM.*No module named vllm/s],
  ['MAKTO_VLLM', '/no/vllm', 'MAKTO_VLLM names /no/vllm, which is not a program'],
])('with %s=%s no server is started', async (variable, value, words) => {
  vi.stubEnv(variable, value);
  await expect(selfPlay(stageContext({ game: GAME }), checkpoint('x'))).rejects.toThrow(words);
  expect(existsSync(starts)).toBe(false);
});

test('a later vLLM is used, with a warning', async () => {
  vi.stubEnv('VLLM_STAND_IN_VERSION', '1.0.0');
  const context = stageContext({ game: GAME });
  await selfPlay(context, checkpoint('x'));
  expect(context.logged()).toContain('has vLLM 1.0.0, and makto is tested with');
});

test.each([
  [true, 'not held to a schema'],
  [false, 'held to a schema'],
])('where enable_thinking is %s, a model whose template opens a thought is %s', async (enable_thinking) => {
  const noTensors = Buffer.from('\x02\0\0\0\0\0\0\0{}');
  const folder = checkpoint(noTensors);
  const files = {
    'config.json': { model_type: 'llama' },
    'tokenizer.json': { added_tokens: [], model: { type: 'WordLevel', vocab: { '?': 0 }, unk_token: '?' } },
    'tokenizer_config.json': { tokenizer_class: 'PreTrainedTokenizerFast', eos_token: '?' },
    'chat_template.jinja':
      '{% for m in messages %}{{ m.role }}: {{ m.content }}?{% endfor %}' +
      '{% if add_generation_prompt %}assistant: {% if enable_thinking %}<think>{% endif %}{% endif %}',
  };
  for (const [name, content] of Object.entries(files)) writeFile(name, content, folder);
  const sampling = { extra_body: { chat_template_kwargs: { enable_thinking } } };
  const context = stageContext({ game: GAME, sampling });
  await selfPlay(context, folder);
  // The stand-in mumbles unless it is sent a schema.
  const kinds = await context.workspace.query(
    'SELECT DISTINCT len(rejected) > 0 AS free FROM turns WHERE attempts > 0',
  );
  expect(kinds).toEqual([{ free: enable_thinking }]);
});

describe('a trained model', () => {
  const FLOAT32 = { dtype: 'float32' };

  /** What a LoRA run stores. */
  async function loraModel(context, base, { precision = 'bfloat16', config = FLOAT32, parent, id = 'sft-1' } = {}) {
    const folder = checkpoint('merged', context.workspace.path('models', id));
    const trainedFrom = await resolveModel(context, base);
    const files = {
      'config.json': config,
      'generation_config.json': { eos_token_id: [2, 7], top_k: 20 },
      'adapter/adapter_config.json': { r: 20, base_model_name_or_path: trainedFrom.folder },
      'report.json': { precision },
      'manifest.json': { weights: '0123456789abcdef', parent: parent ?? trainedFrom.name },
    };
    for (const [name, content] of Object.entries(files)) writeFile(name, content, folder);
    return { folder };
  }

  test('is served as its base and adapter, under its own name and with its own stop tokens', async () => {
    const [context, base] = [stageContext({ game: GAME }), checkpoint('base')];
    const { folder } = await loraModel(context, base);
    await selfPlay(context, 'sft-1');
    const [{ positionals, values }] = started();
    expect(positionals).toEqual(['serve', base]);
    expect(values).toMatchObject({ dtype: 'bfloat16', 'max-lora-rank': '32', tokenizer: folder });
    expect(JSON.parse(values['lora-modules'][0])).toEqual({ name: 'sft-1@01234567', path: join(folder, 'adapter') });
    const generation = readFileSync(join(values['generation-config'], 'generation_config.json'), 'utf8');
    expect(JSON.parse(generation)).toEqual({ eos_token_id: [2, 7] });
    expect(await context.workspace.query('SELECT DISTINCT model FROM turns')).toEqual([{ model: 'sft-1@01234567' }]);
  });

  test('shares one server with the other adapters of its base, and each answers as itself', async () => {
    const [context, base] = [stageContext({ game: GAME, serving: { quantization: 'fp8' } }), checkpoint('base')];
    for (const id of ['sft-1', 'kto-1']) await loraModel(context, base, { id });
    await evaluate(context, { candidate: 'kto-1', baseline: 'sft-1', pairs: 1 });
    expect(started()).toMatchObject([
      { values: { 'gpu-memory-utilization': '0.90', 'max-loras': '2', quantization: 'fp8_per_tensor' } },
    ]);
    expect(
      await context.workspace.query(
        'SELECT DISTINCT agent, model FROM turns JOIN seats USING (game_id, seat) ORDER BY ALL',
      ),
    ).toEqual(['kto-1', 'sft-1'].map((agent) => ({ agent, model: `${agent}@01234567-fp8` })));
  });

  test('does not share one with an adapter of another base', async () => {
    const context = stageContext({ game: GAME });
    for (const id of ['sft-1', 'kto-1']) await loraModel(context, checkpoint(`base of ${id}`), { id });
    await evaluate(context, { candidate: 'kto-1', baseline: 'sft-1', pairs: 1 });
    expect(started()).toHaveLength(2);
  });

  test.each([
    ['has changed', (base) => checkpoint('other weights', base)],
    ['is gone', (base) => rmSync(base, { recursive: true })],
  ])('is served merged, in float32, if its base %s', async (_name, spoil) => {
    const base = checkpoint('base');
    const model = await loraModel(stageContext(), base);
    spoil(base);
    expect(await weightsAsTrained(model)).toEqual({ ...model, ...FLOAT32 });
  });

  test('is served merged if its adapter covers stacked experts', async () => {
    const base = checkpoint('base');
    const model = await loraModel(stageContext(), base);
    const adapter = { r: 8, base_model_name_or_path: base, target_parameters: ['down_proj'] };
    writeFile('adapter/adapter_config.json', adapter, model.folder);
    expect(await weightsAsTrained(model)).toEqual({ ...model, ...FLOAT32 });
  });

  test("whose adapter holds its parent's too is served on the parent's base", async () => {
    const [context, base] = [stageContext(), checkpoint('base')];
    await loraModel(context, base);
    const folder = context.workspace.path('models', 'kto-1');
    cpSync(context.workspace.path('models', 'sft-1'), folder, { recursive: true });
    writeFile('manifest.json', { parent: 'sft-1' }, folder);
    expect(await weightsAsTrained({ folder })).toMatchObject({
      folder: base,
      adapter: { folder: join(folder, 'adapter') },
    });
  });

  test('finds a stored base in a workspace that has moved, until its weights are deleted', async () => {
    const context = stageContext();
    const model = await loraModel(context, checkpoint('where it was'), { parent: 'sft-0' });
    const base = checkpoint('base', context.workspace.path('models', 'sft-0'));
    writeFile('manifest.json', {}, base);
    expect(await weightsAsTrained(model)).toMatchObject({ folder: base });
    rmSync(join(base, 'model.safetensors'));
    expect(await weightsAsTrained(model)).toEqual({ ...model, ...FLOAT32 });
  });

  test('uses a snapshot of the Hub while all its shards are there', async () => {
    const snapshot = checkpoint('shard');
    const model = await loraModel(stageContext(), snapshot, { parent: 'owner/name' });
    expect(await weightsAsTrained(model)).toMatchObject({ folder: snapshot });
    writeFile('model.safetensors.index.json', { weight_map: { a: 'model.safetensors', b: 'evicted' } }, snapshot);
    expect(await weightsAsTrained(model)).toEqual({ ...model, ...FLOAT32 });
  });

  test('finds its base in the cache of another machine than the one that trained it', async () => {
    const [there, here] = [0, 1].map(() => checkpoint('shard', join(scratch(), 'snapshots', 'c0ffee')));
    const model = await loraModel(stageContext(), there, { parent: 'owner/name' });
    rmSync(there, { recursive: true });
    const findSnapshot = async (id, trainedAt) => id === 'owner/name' && trainedAt === there && here;
    expect(await weightsAsTrained(model, findSnapshot)).toMatchObject({ folder: here, dtype: 'bfloat16' });
  });

  test.each([
    [FLOAT32, 'float32'],
    [{ ...FLOAT32, text_config: { layer_types: ['linear_attention'] } }, 'float16'],
  ])('that was trained in float32 with the config %j is served in %s', async (config, dtype) => {
    const model = await loraModel(stageContext(), checkpoint('base'), { precision: 'float32', config });
    expect(await weightsAsTrained(model)).toEqual({ ...model, dtype });
  });

  test("keeps its precision once exported, while other people's checkpoints are left to vLLM", async () => {
    const folder = dirname(writeFile('config.json', FLOAT32));
    expect(await weightsAsTrained({ folder })).toEqual({ folder });
    writeFile('README.md', '---\ntags:\n  - makto\n---\n', folder);
    expect(await weightsAsTrained({ folder })).toEqual({ folder, ...FLOAT32 });
  });
});
