import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'csv-parse/sync';
import { omit, once } from 'es-toolkit';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Random } from '../../src/games/random.js';
import { percent } from '../../src/lib/figures.js';
import { cellsOf, startUi, textOf, visit } from '../support/browser.js';
import { cliFor, processesMentioning } from '../support/cli.js';
import { completion, mockEndpoint } from '../support/endpoint.js';
import { eventually } from '../support/eventually.js';
import { tinyRun } from '../support/online.js';
import { scratch, writeFile } from '../support/workspace.js';

const IN_FLIGHT = 2;
const PRICE = { input: 10, output: 100 };
/** Of one of the mock's answers. */
const DOLLARS = 0.002;

let onCall = () => {};
let [paid, config, unbroken, sweep, calls] = [];

/** A player, which has no revision, and a judge that accepts every speech. */
function answer(body, { count }) {
  const ids = body.response_format.json_schema.schema.properties.verdicts?.items.properties.id.enum;
  const verdicts = ids?.map((id) => ({
    id,
    analysis: '',
    contradiction: false,
    rash_certainty: false,
    poor_reasoning: false,
  }));
  return onCall(count) ?? (verdicts && completion(JSON.stringify({ verdicts })));
}

beforeAll(async () => {
  paid = await mockEndpoint(answer);
  const agent = { ...paid.agent, price: PRICE };
  config = writeFile(
    'sweep.yaml',
    tinyRun({ board: '7p_seer_witch', language: 'en', style: 'terse' }, null, {
      agents: { paid: agent, judge: agent },
      demonstrations: { agent: 'flawed', games: 6, boards: ['7p_seer_witch', '7p_seer_guard'] },
      battle: { games: 6, concurrency: IN_FLIGHT, seating: { pool: { champion: 1, paid: 1 }, required: ['champion'] } },
      verification: { judge: 'judge', concurrency: IN_FLIGHT },
      kto_dataset: { balance: 'none' },
      kto: { learning_rate: 1e-2, max_steps: 3, device: 'cpu' },
      evaluation: { pairs: 2, concurrency: IN_FLIGHT, also: [{ candidate: 'flawed', baseline: 'paid' }] },
      sweep: { seeds: [1, 2], variants: { usual: {}, bold: { kto: { beta: 1 } } } },
    }),
  );
  const workspace = scratch();
  unbroken = { ...cliFor(workspace), workspace };
  sweep = await unbroken.json('sweep', config);
  calls = paid.requests.splice(0).map(({ body }) => JSON.stringify(body));
});
afterAll(() => paid[Symbol.dispose]());

const withoutIds = ({ variants, ...table }) => ({
  ...table,
  variants: variants.map((variant) => omit(variant, ['runs'])),
});

test('what variants share is done and paid for once, and each is given its whole cost', async () => {
  const made = await unbroken.sql(
    `SELECT variant, source, count(*) AS games, count(DISTINCT board) AS boards FROM games JOIN runs USING (run_id) GROUP BY ALL ORDER BY ALL`,
  );
  expect(made).toEqual([
    { variant: 'bold', source: 'evaluation', games: 8, boards: 1 },
    { variant: 'usual', source: 'battle', games: 12, boards: 1 },
    { variant: 'usual', source: 'demonstration', games: 12, boards: 2 },
    { variant: 'usual', source: 'evaluation', games: 16, boards: 1 },
  ]);
  const models = await unbroken.sql('SELECT objective, count(*) AS n FROM models GROUP BY ALL ORDER BY ALL');
  expect(models).toEqual([
    { objective: 'kto', n: 4 },
    { objective: 'sft', n: 2 },
  ]);

  const [{ dollars }] = await unbroken.sql(`SELECT dollars FROM runs WHERE run_id = '${sweep.run_id}'`);
  expect(dollars).toBeCloseTo(calls.length * DOLLARS);
  // All but the two agents' trial calls, over two seeds.
  const [usual, bold] = sweep.comparison.variants.map(({ cost }) => cost.dollars);
  expect([usual, bold]).toEqual(Array(2).fill(expect.closeTo(((calls.length - 2) * DOLLARS) / 2, 6)));
});

test('killed at random, and stopped by its budget, it resumes to the same table and repeats only calls in flight', async () => {
  const workspace = scratch();
  const [cli, random] = [cliFor(workspace), new Random('kills')];
  const kills = [0.1, 0.55].map((share) => Math.floor((share + random.below(300) / 1000) * calls.length));
  let command = cli.start('sweep', config, '--max-calls', 5);
  expect((await command).stderr).toMatch(/Run 1 of 4(?![\s\S]*Run 2 of 4)[\s\S]*The budget of 5 calls is spent/);
  expect(paid.requests.length).toBeLessThanOrEqual(5);

  let unanswered = 0;
  for (const call of kills) {
    const kill = once(async () => {
      // For the answers that were given to arrive.
      await sleep(2000);
      await execa('kill', ['-9', command.pid, ...(await processesMentioning(workspace))].map(String), {
        reject: false,
      });
    });
    onCall = (count) => (count >= call ? ++unanswered && kill() && 'handled' : undefined);
    command = cli.start('resume', '--max-calls', 1e6);
    expect((await command).signal).toBe('SIGKILL');
    await eventually(() => processesMentioning(workspace)).toEqual([]);
  }
  onCall = () => {};
  expect(await cli.json('resume')).toHaveLength(1);

  expect(withoutIds(await cli.json('compare'))).toEqual(withoutIds(await unbroken.json('compare')));
  const repeated = paid.requests.splice(0).length - calls.length;
  expect(repeated).toBeGreaterThanOrEqual(unanswered);
  expect(repeated).toBeLessThanOrEqual(unanswered + IN_FLIGHT);
});

test('compare writes the same figures in every format, and the page shows them with every curve', async () => {
  const out = scratch();
  const { metrics } = await unbroken.json('compare', '--out', out);
  const read = (type) => readFileSync(join(out, `comparison.${type}`), 'utf8');
  const wins = metrics.filter(({ metric, test }) => metric === 'win_rate' && test === 'trained against sft');
  const stored = await unbroken.sql(
    `SELECT variant, avg(value) AS value FROM evaluations JOIN runs USING (run_id)
     WHERE metric = 'win_rate' AND candidate LIKE 'kto-%' GROUP BY ALL ORDER BY variant DESC`,
  );
  expect(wins).toMatchObject(stored);
  expect(parse(read('csv'), { columns: true }).map(({ value }) => Number(value))).toEqual(
    metrics.map(({ value }) => value),
  );
  expect(read('md')).toContain(`| bold | 2 | ${percent(wins[1].value)} |`);
  expect(read('tex')).toContain(`bold & 2 & ${percent(wins[1].value).replace('%', '\\%')} &`);
  expect(read('svg').match(/<circle/g)).toHaveLength(2 * 2 * 3);

  const page = await visit((await startUi(unbroken)).url);
  await page.getByRole('link', { name: sweep.run_id }).click();
  await textOf(page.locator('h2')).toMatch(/Comparison\nKTO curves.*\nSFT curves.*\nRuns/);
  const cells = await cellsOf(page.locator('table').first());
  expect(cells.map(([variant, , mean]) => [variant, mean])).toEqual(
    wins.map(({ variant, value }) => [variant, percent(value)]),
  );
  const strokes = (card) =>
    page
      .locator('.card', { hasText: card })
      .locator('svg[aria-label="Loss"] [aria-label="line"] path')
      .evaluateAll((lines) => lines.map((line) => line.getAttribute('stroke')));
  await eventually(async () => [(await strokes('KTO curves')).length, (await strokes('SFT curves')).length]).toEqual([
    4, 2,
  ]);
  expect(new Set(await strokes('KTO curves')).size).toBe(2);
  await page.getByLabel('Metric').selectOption('abstentions');
  await textOf(page.locator('h3')).toMatch(/^Abstentions, trained against sft/);
});

test('a variant that fails stops no other, and new variants do only what is new', async () => {
  const variants = {
    usual: {},
    broken: { 'kto_dataset.agents': ['sensible'] },
    guard: { 'evaluation.board': '7p_seer_guard' },
    experts: { 'kto_dataset.source': 'demonstrations', 'verification.judge': null },
  };
  const set = ['--set', `sweep.variants=${JSON.stringify(variants)}`, '--set', 'evaluation.also=[]'];
  const { exitCode, stdout, stderr } = await unbroken.start(
    'sweep',
    config,
    ...set,
    '--seeds',
    1,
    '--baseline',
    'usual',
    '--name',
    'more',
  );
  expect(exitCode).toBe(1);
  expect(stderr).toMatch(/"broken" cannot run as things stand[\s\S]*Run 1 of 4/);
  expect(stdout).toMatch(
    /usual +1 [\s\S]*guard +1 [\s\S]*experts +1 [\s\S]*"broken" on seed 1 is left out \(failed\): kto_dataset.agents/,
  );
  const ofMore = "(FROM runs WHERE sweep_id = (SELECT run_id FROM runs WHERE name = 'more'))";
  expect(
    await unbroken.sql(`SELECT DISTINCT variant, source, board FROM games JOIN ${ofMore} USING (run_id) ORDER BY ALL`),
  ).toEqual([
    { variant: 'experts', source: 'evaluation', board: '7p_seer_witch' },
    { variant: 'guard', source: 'evaluation', board: '7p_seer_guard' },
  ]);
  const learnt = await unbroken.sql(
    `SELECT DISTINCT variant, source FROM models JOIN ${ofMore} USING (run_id) JOIN dataset_rows USING (dataset_id) JOIN games USING (game_id)`,
  );
  expect(learnt).toEqual([{ variant: 'experts', source: 'demonstration' }]);
  // The two agents' trial calls.
  expect(paid.requests.length).toBe(2);
});
