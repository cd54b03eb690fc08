import { chmodSync, readdirSync, readFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { execa } from 'execa';
import { beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { between, percent, points } from '../../src/lib/figures.js';
import { readEntries } from '../../src/lib/lines.js';
import { packagePath } from '../../src/lib/package.js';
import { nativePython } from '../../src/runtime/python.js';
import { cellsOf, startUi, textOf, visit } from '../support/browser.js';
import { eventually } from '../support/eventually.js';
import { servedWorkspace } from '../support/worker.js';
import { scratch, writeFile } from '../support/workspace.js';

const python = await nativePython({ note() {} });
const [starts, trainings] = [writeFile('starts.jsonl', ''), writeFile('trainings', '')];
const executable = (name, text) => {
  const path = writeFile(name, `#!/bin/sh\n${text}\n`);
  chmodSync(path, 0o755);
  return path;
};
// The real trainer, on the CPU. This notes the GPUs that it was given, and any server that is up as it starts.
const watchedPython = executable(
  'python',
  `if [ "$2" = makto_native.train ]; then
  up=$(for pid in $(sed 's/.*"pid"://; s/}//' ${starts}); do kill -0 $pid 2>/dev/null && echo $pid; done | wc -l)
  echo "$CUDA_VISIBLE_DEVICES $((up))" >> ${trainings}
fi
CUDA_VISIBLE_DEVICES= exec ${python} "$@"`,
);
const { cli, temporal, workspace } = servedWorkspace({
  PATH: dirname(executable('nvidia-smi', 'seq 0 7')) + delimiter + process.env.PATH,
  CUDA_VISIBLE_DEVICES: '3,4,5,6,7',
  MAKTO_PYTHON: watchedPython,
  VLLM_STARTS: starts,
  VLLM_SIGNS: '1',
});
const smoke = parse(readFileSync(packagePath('configs/smoke.yaml'), 'utf8'));
const config = writeFile('league.yaml', {
  ...smoke,
  generations: 3,
  records: [packagePath('data_sample')],
  sft_dataset: { held_out: 0.4 },
  sft: { ...smoke.sft, max_steps: 3 },
  kto: { ...smoke.kto, max_steps: 1, device: 'auto', gpus: [4] },
  serving: {
    python: packagePath('test/support/vllm-stand-in.js'),
    gpus: [0, 1, 2, 3],
    replicas: 2,
    tensor_parallel: 2,
    vllm_args: ['--max-model-len', 4096],
  },
  battle: { games: 12, seating: { pool: { champion: 2, earlier_champions: 1, sensible: 1 }, required: ['champion'] } },
  promotion: { pairs_per_look: 20, max_pairs: 200, give_up_below: 0.65 },
  evaluation: {
    pairs: 2,
    offline: true,
    also: [
      { candidate: 'champion', baseline: 'sft' },
      { candidate: 'champion', baseline: 'random' },
    ],
  },
});
const started = () =>
  readFileSync(starts, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
let league;
let generations;

beforeAll(async () => {
  expect(await cli.refusal('run', config, '--max-calls', 700)).toContain('700 calls is spent');
  [league] = await cli.json('resume', '--max-calls', 1e6);
  generations = await cli.sql('FROM generations');
}, 600_000);

test('a candidate is promoted only when its interval says so, and the test stops early either way', () => {
  const [first] = generations;
  expect(generations).toMatchObject([
    { generation: 1, champion: league.sft_model, promoted: true },
    { generation: 2, champion: first.candidate, promoted: false },
    { generation: 3, champion: first.candidate, promoted: false },
  ]);
  for (const { promoted, win_rate_low, win_rate_high, pairs } of generations) {
    expect([win_rate_low > 0.5, promoted || win_rate_high < 0.65, pairs < 200]).toEqual([promoted, true, true]);
  }
  expect(league).toMatchObject({
    champion: first.candidate,
    promotions: 1,
    evaluations: [
      { candidate: first.candidate, baseline: league.sft_model },
      { candidate: first.candidate, baseline: 'random' },
    ],
  });
});

test('each generation plays fresh deals against earlier champions and outsiders, and learns from the champion’s turns', async () => {
  const [, { battle_batch_id, dataset_id, champion }] = generations;
  const agents = async (from) => (await cli.sql(`SELECT DISTINCT agent FROM ${from}`)).map(({ agent }) => agent).sort();
  expect(await agents(`seats JOIN batch_games USING (game_id) WHERE batch_id = '${battle_batch_id}'`)).toEqual([
    champion,
    'sensible',
    league.sft_model,
  ]);
  expect(
    await agents(
      `dataset_rows JOIN turns USING (game_id, turn) JOIN seats USING (game_id, seat) WHERE dataset_id = '${dataset_id}'`,
    ),
  ).toEqual([champion]);
  const pairs = generations.reduce((total, { pairs }) => total + pairs, 0);
  expect(
    await cli.sql(
      'SELECT source, count(DISTINCT seed) AS deals FROM games WHERE seed IS NOT NULL GROUP BY source ORDER BY source',
    ),
  ).toEqual([
    { source: 'battle', deals: 3 * 12 },
    { source: 'demonstration', deals: 20 },
    { source: 'evaluation', deals: 2 },
    { source: 'promotion', deals: pairs },
  ]);
});

test('no workflow’s history grows with the generations', async () => {
  const executions = JSON.parse((await temporal('list', '--query', "WorkflowType = 'generations'")).stdout);
  const whole = executions.filter(({ status }) => status.endsWith('CONTINUED_AS_NEW'));
  expect(whole).toHaveLength(3);
  for (const { historyLength } of whole) expect(Number(historyLength)).toBeLessThan(60);
});

test('servers and trainers run on their own GPUs, where a dry run says, and no server is up while a model trains', async () => {
  const { placement } = await cli.json('run', config, '--dry-run', '--set', 'generations=1');
  expect(placement.filter(({ stage }) => ['battle', 'kto'].includes(stage))).toMatchObject([
    { process: 'vLLM for champion, replica 1', gpus: [0, 1], memory_share: 0.9 },
    { process: 'vLLM for champion, replica 2', gpus: [2, 3], memory_share: 0.9 },
    { process: 'trainer', gpus: [4] },
  ]);
  const values = {
    module: 'vllm.entrypoints.cli.main',
    'tensor-parallel-size': '2',
    'gpu-memory-utilization': '0.90',
    'max-model-len': '4096',
  };
  expect(
    started()
      .slice(0, 2)
      .sort((a, b) => a.gpus.localeCompare(b.gpus)),
  ).toMatchObject([
    { gpus: '3,4', values },
    { gpus: '5,6', values },
  ]);
  expect(readFileSync(trainings, 'utf8').trim().split('\n').slice(1)).toEqual(Array(3).fill('7 0'));
  expect(await cli.refusal('run', config, '--set', 'kto.gpus=[5]')).toContain(
    'kto: gpus names GPU 5, but 5 are visible',
  );
});

test('a game stays on one replica, and every replica gets games', async () =>
  expect(
    await cli.sql(`SELECT max(replicas) AS in_a_game, count(DISTINCT replica) AS in_all FROM (
      SELECT count(DISTINCT model) AS replicas, min(model) AS replica FROM turns JOIN seats USING (game_id, seat) JOIN batch_games USING (game_id)
      WHERE batch_id = '${generations[0].battle_batch_id}' AND model IS NOT NULL GROUP BY game_id)`),
  ).toEqual([{ in_a_game: 1, in_all: 2 }]));

test('the offline test uses only human games that neither model was trained on', async () => {
  const { batch, games } = league.offline;
  expect(
    await cli.sql(
      `SELECT split, count(DISTINCT game_id) AS games FROM dataset_rows JOIN batch_games USING (game_id) WHERE batch_id = '${batch}' GROUP BY split`,
    ),
  ).toEqual([{ split: 'held_out', games }]);
});

test('lineage leads from a checkpoint to a turn, and back', async () => {
  const [first, second] = generations;
  const { origins } = await cli.json('lineage', second.candidate, '--rows');
  expect(origins).toMatchObject([
    {
      model: second.candidate,
      dataset: second.dataset_id,
      generation: { promoted: false },
      inputs: { batches: [second.battle_batch_id] },
    },
    { model: first.candidate, dataset: first.dataset_id, generation: { promoted: true } },
    { model: league.sft_model },
  ]);
  const row = origins[1].rows.find(({ split, verdict }) => split === 'train' && verdict === 'accepted');
  expect(row).toMatchObject({ kind: 'speech', label: true, agent: league.sft_model });
  const turn = await cli.json('lineage', row.row_id);
  expect(turn).toMatchObject({
    type: 'turn',
    labels: [{ rule: row.rule }],
    verdicts: [{ contradiction: false }],
    datasets: [{ dataset: first.dataset_id, rows: 1 }],
  });
  expect(turn.descendants.map(({ model }) => model).sort()).toEqual(
    generations.map(({ candidate }) => candidate).sort(),
  );
  const heldOut = origins[1].rows.find(({ split }) => split === 'held_out');
  expect((await cli.start('lineage', heldOut.game_id)).stdout).toContain('No model descends from');
  expect(await cli.refusal('lineage', `${row.game_id}/999`)).toContain(
    'has no model, dataset, batch, game or GAME/TURN',
  );
});

test('makto ui shows the league’s stages, curves, evaluation and progress', async () => {
  const { url, command } = await startUi(cli);
  const page = await visit(`${url}/runs/${league.run_id}`);
  await textOf(page.locator('.stages .done strong')).toBe(
    'Import,Demonstrate,SFT rows,SFT,Battle,Label,Verify,KTO rows,KTO,Promotion,Offline,Evaluate'.replaceAll(',', '\n'),
  );
  const card = (title) => page.locator('.card', { has: page.getByRole('heading', { name: title }) });
  await textOf(card(`Training ${league.champion}`).locator('figcaption')).toBe('Loss\nKL estimate\nReward margin');
  const losses = readEntries(join(workspace, 'models', league.sft_model, 'metrics.jsonl')).map(({ loss }) => loss);
  const line = await card(`Training ${league.sft_model}`).locator('[aria-label=line] > path').getAttribute('d');
  const heights = [...line.matchAll(/,([\d.]+)/g)].map(([, y]) => Number(y));
  const shape = ([first, second, third]) => (second - first) / (third - first);
  expect([heights.length, shape(heights)]).toEqual([3, expect.closeTo(shape(losses), 2)]);
  const [{ value, value_low, value_high, diff_low, diff_high }] = league.evaluations[0].metrics;
  const [wins] = await cellsOf(card(`${league.champion} against ${league.sft_model}`).first());
  expect(wins.slice(0, 6)).toEqual([
    'Win rate',
    percent(value),
    between(value_low, value_high),
    percent(1 - value),
    points(2 * value - 1),
    between(diff_low, diff_high, points),
  ]);

  await page.getByRole('link', { name: 'Leaderboard' }).click();
  await eventually(async () => (await cellsOf(card('Generations of'))).map((cells) => cells.at(-1))).toEqual([
    'promoted',
    'dropped',
    'dropped',
  ]);
  // The two candidates that were dropped played only promotion games, which give no rating.
  await eventually(() => card('Generations of').locator('[aria-label=dot] circle').count()).toBe(2);
  command.kill('SIGINT');
  await command;
});

test('KTO can learn from the human games alone, less those that SFT held out', async () => {
  const settings = [
    'generations=null',
    'evaluation.also=[]',
    'kto_dataset={source: records, held_out: 0}',
    `use.sft_model=${league.sft_model}`,
  ];
  const { kto_dataset, offline } = await cli.json('run', config, ...settings.flatMap((setting) => ['--set', setting]));
  expect([kto_dataset.inputs.games + offline.games, offline.games]).toEqual([4, league.offline.games]);
});

test('an exported model loads by itself, and its card says where it came from and how it did', async () => {
  const out = join(scratch(), 'model');
  await cli.json('export', 'model', league.champion, '--out', out);
  const load =
    'import sys, transformers as t; t.AutoModelForCausalLM.from_pretrained(sys.argv[1]); print(bool(t.AutoTokenizer.from_pretrained(sys.argv[1]).chat_template))';
  expect((await execa(python, ['-c', load, out])).stdout).toBe('True');
  expect(readdirSync(out)).not.toContain('manifest.json');
  const card = readFileSync(join(out, 'README.md'), 'utf8');
  expect(parse(card.split('---')[1])).toMatchObject({
    library_name: 'transformers',
    tags: ['makto', 'werewolf', 'kto', 'sft'],
  });
  expect(card).toContain(`| KTO | \`${league.sft_model}\` | \`${generations[0].dataset_id}\` |`);
  expect(card).toContain(`| \`${league.sft_model}\` | \`win_rate\` |`);
  const offline = await cli.json('eval', out, '--offline', '--config', config);
  expect(offline.batch).toBe(league.offline.batch);
  expect(await cli.refusal('export', 'model', league.champion, '--out', out)).toContain('is not empty');
});
