import { afterAll, beforeAll, expect, test } from 'vitest';
import { battle } from '../../src/arena/battle.js';
import { Workspace } from '../../src/store/workspace.js';
import { cellsOf, startUi, textOf, visit } from '../support/browser.js';
import { gatedEndpoint, mockEndpoint } from '../support/endpoint.js';
import { eventually } from '../support/eventually.js';
import { expectPrinted } from '../support/figures.js';
import { GAME } from '../support/games.js';
import { servedWorkspace } from '../support/worker.js';
import { stageContext, writeFile } from '../support/workspace.js';

const { cli, workspace } = servedWorkspace();
const scripted = (script) => ({ type: 'scripted', script });
const config = writeFile('lab.yaml', { game: GAME, agents: { left: scripted('sensible'), right: scripted('flawed') } });
const runs = {};
let url;
let server;

beforeAll(async () => {
  const evaluate = (...args) => cli.json('eval', ...args, '--config', config, '--pairs', 6);
  runs.tournament = await evaluate('sensible', 'flawed', 'random', '--tournament');
  runs.evaluation = await evaluate('sensible', 'flawed', '--side', 'village', '--opponent', 'random');
  const play = (game, source, games, seating) =>
    battle(
      stageContext(
        { game, agents: { left: scripted('sensible'), right: scripted('flawed') } },
        { workspace: Workspace.create(workspace) },
      ),
      source,
      { games, concurrency: 4, seating },
    );
  await play(GAME, 'battle', 6, { village: 'left', werewolves: 'right' });
  await play(GAME, 'rollout', 9, { village: 'random', werewolves: 'sensible' });
  await play({ name: 'spy' }, 'battle', 4, { civilians: 'sensible', spies: 'random' });
  ({ url, command: server } = await startUi(cli));
});

afterAll(async () => {
  server.kill('SIGINT');
  await server;
});

const tablesOf = async (page) => {
  await page.locator('table').first().waitFor();
  return page.locator('table').all();
};

test('the leaderboard has the figures of makto stats, which leave rollouts out and rate strangers apart', async () => {
  const printed = await cli.printed('stats', '--where', "game = 'werewolf'");
  expect(printed).toContain('9 games had a model that was still learning');
  const page = await visit(`${url}/leaderboard`);
  await textOf(page.locator('main')).toContain('have met none of the agents above');
  const ratings = await page.locator('.grid').all();
  const namesIn = async (table) => (await cellsOf(table)).map(([name]) => name).sort();
  expect(await Promise.all(ratings.map(namesIn))).toEqual([
    ['flawed', 'random', 'sensible'],
    ['left', 'right'],
  ]);
  for (const table of ratings) await expectPrinted(table, printed);
  for (const [sentence] of (await page.locator('main').innerText()).matchAll(/On \w+, being .*?\)\./g))
    expect(printed).toContain(sentence);

  const rows = await cellsOf(page.locator('.matrix'));
  const names = rows.map(([name]) => name.replace(/^\d+\.?\s*/, ''));
  const cells = rows.flatMap(([, ...row], index) => row.map((cell, column) => [names[index], names[column], cell]));
  const met = cells.filter(([one, other, cell]) => cell !== '·' && one < other);
  expect(met).toHaveLength(4);
  for (const [one, other, cell] of met) {
    const line = printed.split('\n').find((each) => new RegExp(`^${one} +${other} `).test(each));
    expect(line.replaceAll(' ', '')).toContain(cell.replace(/as \w+$/, '').replaceAll(' ', ''));
  }
});

test('another game’s leaderboard forgets the board and the anchor', async () => {
  const page = await visit(`${url}/leaderboard`);
  await page.getByLabel('board').selectOption(GAME.board);
  await page.getByLabel('anchor').selectOption('left');
  await page.getByLabel('game').selectOption('spy');
  await eventually(() => page.url()).toBe(`${url}/leaderboard?game=spy`);
  await textOf(page.locator('.matrix')).toContain('as spies');
});

test.each(['tournament', 'evaluation'])('the page of the %s has the tables that the terminal prints', async (name) => {
  const { run_id } = runs[name];
  const [page, printed] = [await visit(`${url}/runs/${run_id}`), await cli.printed('runs', 'show', run_id)];
  const tables = await tablesOf(page);
  // A tournament's page goes on with the evaluation of each pairing.
  expect(tables).toHaveLength(name === 'tournament' ? 6 : 1);
  for (const table of tables.slice(0, 3)) await expectPrinted(table, printed);
  if (name !== 'evaluation') return;
  for (const text of [printed, await page.locator('main').innerText()])
    expect(text).toContain('as the village, each playing random');
});

test('a cancelled run costs what was answered, one with no price says so, and both lists give config and result', async () => {
  const battleOf = (agent) =>
    writeFile('costly.yaml', {
      game: GAME,
      agents: { agent },
      battle: { games: 1, seating: { village: 'agent', werewolves: 'sensible' } },
    });
  using free = await mockEndpoint();
  const unpriced = await cli.json('battle', battleOf(free.agent));
  let answered = 0;
  using slow = await gatedEndpoint(undefined, () => ++answered > 3);
  const command = cli.start(
    'battle',
    battleOf({ ...slow.agent, price: { input: 1000, output: 10_000 } }),
    '--name',
    'cut',
    '--seed',
    1,
  );
  await eventually(() => slow.load.now > 0 && answered > 3).toBe(true);
  const { run_id } = await cli.json('runs', 'cancel', 'cut');
  await command;

  for (const [id, cost, note] of [
    [run_id, '$0.60', 'got no answer'],
    [unpriced.run_id, 'no price', 'agents with no price'],
  ]) {
    const page = await visit(`${url}/runs/${id}`);
    await textOf(page.locator('.figure strong').last()).toBe(cost);
    await textOf(page.locator('main')).toContain(note);
    const [calls, tokens] = await page.locator('.figure strong').allInnerTexts();
    const printed = await cli.printed('runs', 'show', id);
    expect(printed).toContain(`Spent ${calls} calls, ${tokens} tokens and ${cost}.`);
    expect(printed).toContain(note);
  }
  expect(
    await cli.sql(`SELECT dollars, reserved_dollars > 0 AS reserved FROM runs WHERE run_id = '${run_id}'`),
  ).toEqual([{ dollars: 0.6, reserved: true }]);

  const [page, lines] = [await visit(url), (await cli.printed('runs')).split('\n')];
  const rows = await cellsOf((await tablesOf(page))[0]);
  expect(rows.map(([, config]) => config)).toEqual(['costly.yaml', 'costly.yaml', 'lab.yaml', 'lab.yaml']);
  expect(rows.slice(2).map(([, , , result]) => result)).toEqual([
    expect.stringMatching(/^win rate .*% against .*%$/),
    'sensible leads',
  ]);
  for (const [index, [, , status, result, , calls, cost]] of rows.toReversed().entries()) {
    const cells = lines[index + 1].split(/ {2,}/);
    expect(cells).toEqual(
      expect.arrayContaining([status.toLowerCase(), calls, cost, ...(status.match(/finished/i) ? [result] : [])]),
    );
  }
});

test('a dataset has the same counts on the page as in the terminal', async () => {
  const { dataset } = await cli.json('dataset', 'kto', '--config', config);
  const [[name, rows, heldOut]] = await cellsOf((await tablesOf(await visit(`${url}/datasets`)))[0]);
  expect(name).toBe(dataset);
  expect(await cli.printed('datasets')).toMatch(new RegExp(`${dataset} +kto +${rows} +${heldOut} `));
});
