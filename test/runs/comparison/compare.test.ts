import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { compareRuns } from '../../../src/runs/comparison/compare.js';
import { asCsv, asLatex, asMarkdown } from '../../../src/runs/comparison/formats.js';
import { findingsOf } from '../../../src/runs/comparison/presentation.js';
import { recordOutcome, recordStart } from '../../../src/runs/history.js';
import { parseRequest } from '../../../src/runs/request.js';
import { Workspace } from '../../../src/store/workspace.js';
import { scratch } from '../../support/workspace.js';

const metric = (name, value, better) => ({
  metric: name,
  better,
  value,
  value_low: value - 0.01,
  value_high: value + 0.01,
});

/** Runs that ended with these rates. */
function storeRuns(runs) {
  const workspace = Workspace.create(scratch());
  const ids = runs.map(({ set, seed, wins, abstains = 0.1, sft = `sft-${seed}` }, index) => {
    const run = parseRequest('makto', { config: 'smoke', set, seed }, `run${index}`);
    const metrics = [metric('win_rate', wins, 'higher'), metric('abstentions', abstains, 'lower')];
    const evaluations = [{ candidate: `kto-${index}`, baseline: sft, batch: 'none', pairs: 100, metrics }];
    recordStart(workspace, run);
    recordOutcome(
      workspace,
      run.id,
      wins
        ? { status: 'finished', result: { sft_model: sft, kto_model: `kto-${index}`, evaluations } }
        : { status: 'failed', error: 'No rows.' },
    );
    return run.id;
  });
  return (baseline) => compareRuns(workspace, ids, baseline);
}

const OTHER = { 'kto.beta': 0.5 };

test('runs are grouped by their settings, and a steady difference shows through seeds that vary far more', async () => {
  const comparison = await storeRuns(
    [0.4, 0.6, 0.8].flatMap((wins, seed) => [
      { seed, wins },
      { seed, wins: wins + 0.05, abstains: 0.3, set: OTHER },
    ]),
  )();
  expect(comparison.variants.map(({ settings }) => settings)).toEqual([{ 'kto.beta': '0.1' }, { 'kto.beta': '0.5' }]);
  expect(comparison.metrics[1]).toMatchObject({
    test: 'trained against sft',
    seeds: [0, 1, 2],
    value: expect.closeTo(0.65),
    value_low: expect.closeTo(0.153, 3),
    difference: expect.closeTo(0.05),
  });
  expect(findingsOf(comparison)).toEqual([
    'Against "run0", "run1" is better in win_rate (+5.0), and worse in abstentions (+20.0).',
  ]);
  expect(comparison.caveats).toEqual([]);
});

test('variants that share one seed of several are not compared on that one alone', async () => {
  const runs = [
    [0.4, 0.6, 0.8].map((wins, seed) => ({ seed, wins })),
    [0.9, 0.5, 0.4].map((wins, index) => ({ seed: index + 2, wins, set: OTHER })),
  ];
  const comparison = await storeRuns(runs.flat())('run3');
  expect(comparison.metrics[0].difference).toBeCloseTo(0);
  expect(findingsOf(comparison)).toEqual(['These runs do not tell "run0" from "run3".']);
});

test('it says what is left out, what one seed cannot show, and when the opponents differ', async () => {
  const compare = storeRuns([
    { seed: 1, wins: 0.5 },
    { seed: 1, wins: 0.7, sft: 'sft-weak', set: { 'sft.epochs': 0.1 } },
    { seed: 2 },
  ]);
  expect((await compare()).caveats).toEqual([
    '"run0" on seed 2 is left out (failed): No rows.',
    expect.stringContaining('the variants meet different opponents'),
    expect.stringContaining('one seed covers the luck of the deals, but not of training'),
  ]);
  await expect(compare('nobody')).rejects.toThrow('there is no variant "nobody"; choose from "run0", "run1"');
});

test("a user's text stays text in every format", async () => {
  const prompt = '=1+1 | <b> 50% & \\input{x} _a_';
  const comparison = await storeRuns([
    { seed: 1, wins: 0.5 },
    { seed: 1, wins: 0.6, set: { 'sampling.system_prompt': prompt } },
  ])();
  expect(asMarkdown(comparison)).toContain('=1+1 \\| \\<b\\> 50% \\& \\\\input{x} \\_a\\_');
  expect(asLatex(comparison)).toContain(
    '=1+1 \\textbar{} \\textless{}b\\textgreater{} 50\\% \\& \\textbackslash{}input\\{x\\} \\_a\\_',
  );
  expect(parse(asCsv(comparison), { columns: true })[1]).toMatchObject({
    'sampling.system_prompt.text': `'${prompt}`,
    value: '0.6',
    metric: 'win_rate',
  });
});
