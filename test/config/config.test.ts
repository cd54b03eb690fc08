import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { configJsonSchema } from '../../src/config/json-schema.js';
import { loadConfig } from '../../src/config/load.js';
import { packagePath } from '../../src/lib/package.js';
import { preflight } from '../../src/runs/preflight.js';
import { inputOf, parseRequest } from '../../src/runs/request.js';
import { describeWithReferenceData, referenceData } from '../support/reference-data.js';
import { stageContext, writeFile } from '../support/workspace.js';

const load = (text) => loadConfig(writeFile('my.yaml', text));

test.each(readdirSync(packagePath('configs')).filter((name) => name.endsWith('.yaml')))(
  '%s loads, and a stored run of it loads as the same run',
  (file) => {
    const run = parseRequest('makto', file.replace('.yaml', ''), 'id');
    expect(parseRequest('makto', JSON.parse(JSON.stringify(inputOf(run))), 'other')).toEqual(run);
  },
);

test.each([
  ['seed: 1\nbattle:\n  gmaes: 5', 'my.yaml, line 3: battle.gmaes: unknown key'],
  ['battle:\n  games: "5"', 'my.yaml, line 2: battle.games: expected number, received string (found "5")'],
  ['game: {board: 8p}', 'game.board: expected one of 9p_seer_witch_guard'],
  ['game: {board: {werewolf: 2, villager: 3, witch: 2}}', 'game.board.witch: Too big'],
  ['game: {style: terse}', 'game.style: the terse style is English only'],
  ['agents:\n  a: {type: openai}', 'line 2: agents.a.model: is missing'],
  [
    'battle: {seating: {werewolves: gpt, village: random}}',
    'there is no agent "gpt"; choose from sft, champion, random',
  ],
  ['battle: {seating: {werewolves: random, villagers: random}}', 'battle.seating.villagers: unknown key'],
  [
    'kto_dataset: {balance: {label: {good: 0.7, bad: 0.7}}}',
    'kto_dataset.balance.label: the shares add up to more than 1',
  ],
  ['verification: {judge: sensible}', 'a judge must be a language model'],
  [
    'battle: {seating: {werewolves: random, village: random, replace: {seats: hunter, agent: flawed}}}',
    'the board has no hunter',
  ],
  ['battle: {seating: {seats: [human, random]}}', 'battle.seating.seats: the board has 9 seats'],
  ['seed: 1\nseed: 2', 'line 2: Map keys must be unique'],
  ['', 'expected settings'],
])('%j is refused with its place', (text, message) => expect(() => load(text)).toThrow(message));

test.each([
  'agents: {a: {type: openai, model: m, api_key_env: sk-secret}}',
  'agents: {a: {type: openai, model: m, api_key: sk-secret}}',
  'agents: {a: {type: compatible, model: m, base_url: "http://me:sk-secret@localhost/v1"}}',
  'agents: {a: {type: compatible, model: m, base_url: "http://localhost/v1?key=sk-secret"}}',
])('a key in a config is refused without being repeated: %s', (text) => {
  expect(() => load(text)).toThrow('agents.a.');
  expect(() => load(text)).not.toThrow('sk-secret');
});

test('a byte-order mark, CRLF, an empty section and 1e-5 are read as meant', () =>
  expect(load('\uFEFFkto:\r\n  learning_rate: 1e-5\r\n\r\nbattle:\r\n')).toEqual(
    loadConfig({ kto: { learning_rate: 0.00001 } }),
  ));

test.each(['\u00a0', '\u3000', '\u202f'])(
  'a config pasted with %j for spaces is read, and its texts keep them',
  (space) => {
    const text = 'seed:_ 4_#_why\nbattle:\n__games:_2_\nrecords:\n__-_/my_games\n__-_"/_b_"\n__-_>-\n____/c_d\n';
    expect(load(text.replaceAll('_', space))).toMatchObject({
      seed: 4,
      battle: { games: 2 },
      records: ['/my_games', '/_b_', '/c_d'].map((path) => path.replaceAll('_', space)),
    });
  },
);

test('paths are relative to the file, and in overrides to the working folder', () => {
  const file = writeFile('my.yaml', 'records: games\nsft: {base: ./model}\nuse: {sft_model: Qwen/Qwen2.5-14B}');
  expect(loadConfig(file, { 'sft_dataset.mix': ['rows.jsonl'] })).toMatchObject({
    records: [join(dirname(file), 'games')],
    sft: { base: join(dirname(file), 'model') },
    use: { sft_model: 'Qwen/Qwen2.5-14B' },
    sft_dataset: { mix: [join(process.cwd(), 'rows.jsonl')] },
  });
});

test.each([
  [{ records: ['/no/such/folder'] }, 'no such file or folder'],
  [{ 'kto_dataset.mix': [writeFile('rows.jsonl', '{"prompt": "a", "completion": "b"}')] }, 'line 1: label: is missing'],
  [
    { agents: { gpt: { type: 'openai', model: 'm', api_key_env: 'UNSET_KEY' } }, 'verification.judge': 'gpt' },
    'UNSET_KEY, which is not set',
  ],
  [{ 'battle.seating': { self_play: 'random' } }, 'the run would learn from "champion", who has no seat'],
  [{ 'kto_dataset.balance': { role: { guard: 0.2 } } }, 'the board has no guard'],
  [{ 'use.kto_dataset': 'nothing' }, 'has no dataset "nothing"'],
])('the pipeline finds %j before any work', (set, message) => {
  const run = parseRequest('makto', { config: 'smoke', set }, 'id');
  return expect(preflight(stageContext(run.config), run)).rejects.toThrow(message);
});

describe('the manual', () => {
  const keysOf = (schema) =>
    schema && typeof schema === 'object'
      ? [...Object.keys(schema.properties ?? {}), ...Object.values(schema).flatMap(keysOf)]
      : [];
  const keys = [...new Set(keysOf(configJsonSchema()))];
  const read = (page) => readFileSync(packagePath(`docs/${page}.md`), 'utf8');

  test('names every setting', () => {
    const pages = [
      'configuration',
      'training',
      'online',
      'spy',
      'puzzles',
      'machines',
      'battles',
      'datasets',
      'prompts',
      'environments',
      'validation',
      'sweeps',
      'trackers',
      'studies',
    ];
    const manual = pages.map(read).join();
    expect(keys.filter((key) => !new RegExp(`([\`.{]|, |^ *)${key}[\`.,}:]`, 'm').test(manual))).toEqual([]);
  });

  test.each(['configuration', 'training', 'online'])('lists no setting that does not exist in %s.md', (page) => {
    const tables = read(page).match(/^\| Key \| Default .*(\n\|.*)+/gm);
    const listed = tables
      .join('\n')
      .match(/^\| `[^|]*/gm)
      .flatMap((cell) => cell.match(/\w+/g));
    expect(listed.filter((key) => ![...keys, 'module', 'textarena', 'gem'].includes(key))).toEqual([]);
  });
});

describeWithReferenceData("the original release's configs", () => {
  const filled = (name) =>
    readFileSync(referenceData('original/configs', name), 'utf8')
      .replaceAll('{port}', '8001')
      .replaceAll('{ip}', '127.0.0.1')
      .replaceAll('{temperature}', '0.5')
      .replace(/\{(\w+)\}/g, '$1');

  test('name a placeholder that is not filled in', () =>
    expect(() => loadConfig(referenceData('original/configs/sft_vs_makto.yaml'))).toThrow(
      'agent_config.werewolf.model_params.port: fill in the placeholder {port}',
    ));

  test('seat two sides', () =>
    expect(load(filled('gpt4_vs_makto.yaml'))).toMatchObject({
      game: { board: { werewolf: 3, villager: 3, guard: 1, hunter: 0 }, language: 'zh' },
      battle: { seating: { werewolves: 'gpt', village: 'makto_agent' } },
      agents: {
        gpt: { type: 'azure', model: 'gpt_model_name', endpoint_env: 'AZURE_OPENAI_API_BASE' },
        makto_agent: {
          base_url: 'http://127.0.0.1:8001/v1',
          model: 'makto_agent',
          temperature: 0.5,
          answer_format: 'schema',
        },
      },
    }));

  test('or a pool', () =>
    expect(load(filled('random_models.yaml')).battle.seating.pool).toEqual({
      gpt: 0.5,
      gpt4o: 0.5,
      makto_agent: 0.5,
      sft_agent: 0.5,
    }));
});
