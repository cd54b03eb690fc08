// Outcome KTO, counterfactual KTO and DPO from forks, each given the same number of model calls.
// `npm run bench -- credit GAME [SEED] [WORKSPACE]`, where GAME is kuhn-poker or werewolf.
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { makto, rounded, settings } from '../support/command.js';

const CALLS = 20_000;
/** Forks give few rows, which are gone through until the model has seen about this many. */
const FORK_ROWS_SEEN = 2400;

const GAMES = {
  'kuhn-poker': { config: 'kuhn-poker', teacher: 'random', demonstrations: 600, rolloutAgents: [null] },
  werewolf: { config: 'quickstart', teacher: 'flawed', demonstrations: 1200, rolloutAgents: [null, 'flawed'] },
};

const [name = '', seed = '1', workspace = mkdtempSync(join(tmpdir(), 'makto-credit-'))] = process.argv.slice(2);
if (!(name in GAMES)) throw new Error(`Name a game: ${Object.keys(GAMES).join(' or ')}`);
const { config, teacher, demonstrations, rolloutAgents } = GAMES[name as keyof typeof GAMES];

const OPTIMISER = { learning_rate: 3e-4, sft_weight: 0.1, device: 'cpu' };
const COMMON = {
  grpo: null,
  kto: OPTIMISER,
  dpo: OPTIMISER,
  kto_dataset: { held_out: 0, balance: 'none' },
  'battle.concurrency': 64,
  'labels.counterfactual.concurrency': 64,
  'evaluation.pairs': 400,
};

const json = async (args: (string | number)[]) =>
  JSON.parse((await makto(workspace, args, { stderr: 'inherit' })).stdout as string);

async function run(args: (string | number)[], values: object = {}) {
  const named = args[0] === 'battle' ? [config] : ['--config', config];
  const result = await json([...args, ...named, '--seed', seed, ...settings({ ...COMMON, ...values })]);
  return { ...result, calls: (await json(['runs', 'show', result.run_id])).spent.calls as number };
}

const taught = await run(['battle', '--games', demonstrations], { 'battle.seating': { self_play: teacher } });
const sftRows = await run(['dataset', 'sft', '--batch', taught.batch]);
const { model: start } = await run(['train', 'sft', '--dataset', sftRows.dataset]);

/** Plays and labels more games, in steps that reuse the earlier ones, until the calls are spent. */
async function spend(values: object): Promise<{ batch: string; games: number; calls: number }> {
  let [games, forkCalls, last] = [8, 0, { batch: '', games: 0, calls: 0 }];
  for (const share of [0.4, 0.85, 1, 0]) {
    const { batch, turns } = await run(['battle', '--games', games, '--model', start], values);
    forkCalls += (await run(['extract', '--batch', batch], values)).calls;
    last = { batch, games, calls: turns + forkCalls };
    games = Math.max(games, Math.round((games * share * CALLS) / last.calls));
  }
  return last;
}

const rows: object[] = [];

async function test(method: string, objective: string, spent: Awaited<ReturnType<typeof spend>>, values: object) {
  // A few forks may give no label of one kind, and then there is nothing to train on.
  const { dataset, train_rows } = await run(['dataset', objective, '--batch', spent.batch], values).catch(
    () => ({}) as never,
  );
  if (!dataset) return void rows.push({ method, games: spent.games, calls: spent.calls, rows: 0 });
  const epochs = Math.min(20, Math.max(1, Math.round(FORK_ROWS_SEEN / train_rows)));
  const { model } = await run(['train', objective, '--dataset', dataset, '--base', start], {
    [`${objective}.epochs`]: epochs,
  });
  const [{ value, value_low, value_high }] = (await run(['eval', model, start])).metrics;
  const [win_rate, low, high] = [value, value_low, value_high].map((share) => rounded(100 * share, 1));
  rows.push({ method, games: spent.games, calls: spent.calls, rows: train_rows, epochs, win_rate, low, high });
}

for (const rollout_agent of rolloutAgents) {
  const values = {
    'use.sft_model': start,
    'labels.rules': 'counterfactual',
    'labels.counterfactual.turns_per_game': 4,
    'labels.counterfactual.rollout_agent': rollout_agent,
  };
  const [spent, rollouts] = [await spend(values), `rollouts by ${rollout_agent ?? 'the model'}`];
  await test(`counterfactual KTO, ${rollouts}`, 'kto', spent, values);
  await test(`DPO, ${rollouts}`, 'dpo', spent, values);
}
const byOutcome = { 'use.sft_model': start, 'labels.rules': 'outcome' };
await test('outcome KTO', 'kto', await spend(byOutcome), byOutcome);
console.table(rows);
console.log(JSON.stringify({ game: name, seed, rows }));
