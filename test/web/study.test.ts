import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { range } from 'es-toolkit';
import { expect, test } from 'vitest';
import { percent } from '../../src/lib/figures.js';
import { freePort } from '../../src/lib/ports.js';
import { cellsOf, LAPTOP, PHONE, startUi, textOf, visit } from '../support/browser.js';
import { cliFor } from '../support/cli.js';
import { completion, legalAnswer, mockEndpoint } from '../support/endpoint.js';
import { eventually } from '../support/eventually.js';
import { expectPrinted } from '../support/figures.js';
import { expectOnlyChinese, linksOn, playUntil, speechBox, toldTo } from '../support/playing.js';
import { scratch, writeFile } from '../support/workspace.js';

const PEOPLE = ['安然', '白露', '陈默'];
const MODELS = ['model-a', 'model-b', 'model-c', 'model-d'];
const CONSENT = '你的发言会被保存，\n并用于研究。';
const SPEECH = '我是好人。';

/** It passes at night and abstains by day, so that the people live to speak. */
function harmless(body) {
  const fields = Object.entries(body.response_format.json_schema.schema.properties);
  const answer = fields.map(([key, field]) => [key, field.enum?.at(-1) ?? SPEECH]);
  return completion(JSON.stringify({ ...JSON.parse(legalAnswer(body)), ...Object.fromEntries(answer) }));
}

/** Every path to a value in some JSON, with the places in lists left out. */
const pathsIn = (value, path = '') =>
  typeof value === 'object' && value !== null
    ? Object.entries(value).flatMap(([key, each]) => pathsIn(each, Array.isArray(value) ? path : `${path}.${key}`))
    : [path];

test('three people and four models play a study of two games, past a reload and a restart, and nobody is told who is who', async () => {
  using endpoint = await mockEndpoint(harmless);
  const cli = cliFor(scratch());
  const folder = scratch();
  writeFile('consent.txt', CONSENT, folder);
  const settings = {
    game: { board: '7p_seer_witch', language: 'zh', max_days: 1 },
    agents: Object.fromEntries(MODELS.map((name) => [name, { ...endpoint.agent, model: name }])),
    study: { people: PEOPLE, models: MODELS, games: 2, consent: 'consent.txt', pace_s: 0 },
  };
  const serve = startUi.bind(null, cli, '--port', await freePort());
  const first = await serve();
  const study = cli.start('study', writeFile('study.yaml', settings, folder), '--seed', 5);
  const host = await visit(`${first.url}/play?token=${first.token}`);
  const links = await linksOn(host, 3);
  const pages = await Promise.all([PHONE, LAPTOP, PHONE].map((device, index) => visit(links[index], device)));
  const told = pages.map(toldTo);
  const button = (page, name) => page.getByRole('button', { name, exact: true });
  const allShow = async (name) =>
    (await Promise.all(pages.map((page) => button(page, name).isVisible()))).every(Boolean);
  const isGuessing = async () =>
    (await Promise.all(pages.map((page) => page.getByText('哪些座位是模型').isVisible()))).every(Boolean);
  const guessAll = async (seats) => {
    for (const page of pages) {
      await expectOnlyChinese(page);
      expect(await page.locator('.token[data-role]').count()).toBeLessThan(7);
      for (const seat of seats)
        if (await button(page, `${seat}号`).count()) await page.locator('.choices').getByText(`${seat}号`).click();
      await button(page, '确认').click();
      await eventually(() => page.locator('.token[data-role]').count()).toBe(7);
      await expectOnlyChinese(page);
    }
  };

  for (const [index, page] of pages.entries()) {
    await textOf(page.locator('.consent')).toBe(CONSENT);
    await textOf(page.locator('h1')).toContain(PEOPLE[index]);
    await expectOnlyChinese(page);
    await textOf(host.locator('.seat-link').nth(index)).toContain('yet to agree');
    expect(endpoint.requests.filter(({ body }) => JSON.stringify(body).includes(SPEECH))).toEqual([]);
    await button(page, '我同意参加').click();
  }

  let speaker;
  const someoneSpeaks = async () => {
    for (const page of pages) if (await speechBox(page).isVisible()) speaker = page;
    return speaker;
  };
  await playUntil(pages, someoneSpeaks, { silently: true });
  await expectOnlyChinese(speaker);
  await textOf(host.locator('.seat-link', { hasText: 'their turn' })).toContain(PEOPLE[pages.indexOf(speaker)]);
  await speechBox(speaker).fill('还没想好');
  await speaker.reload();
  expect(await speechBox(speaker).inputValue()).toBe('还没想好');

  for (const command of [first.command, study]) command.kill('SIGINT');
  await Promise.all([first.command, study]);
  await textOf(speaker.getByRole('alert')).toContain('服务器没有响应');
  const { url, token } = await serve();
  for (const page of pages) await eventually(() => page.getByRole('alert').count()).toBe(0);
  await playUntil(pages, isGuessing, { speech: SPEECH });
  await guessAll([1, 2, 3]);
  await eventually(() => allShow('下一局')).toBe(true);
  for (const path of ['/api/games', '/api/tables', `/api/seat/${links[0].split('/').at(-1)}/replay`])
    expect(await pages[0].evaluate(async (address) => (await fetch(address)).ok, path), path).toBe(false);
  for (const page of pages) await button(page, '下一局').click();
  await playUntil(pages, isGuessing, { speech: SPEECH });
  await guessAll([5, 6]);
  for (const page of pages) await textOf(page.getByRole('status')).toContain('感谢你的参与');

  const [{ run_id }] = await cli.json('runs');
  const report = await cli.json('runs', 'follow', run_id);
  const seats = await cli.sql('FROM seats JOIN games USING (game_id) ORDER BY stored_at, seat');
  const games = [seats.slice(0, 7), seats.slice(7)];
  for (const game of games) expect(game.map(({ agent }) => agent).sort()).toEqual([...MODELS, ...PEOPLE].sort());
  expect(games[0].map(({ agent }) => agent)).not.toEqual(games[1].map(({ agent }) => agent));

  for (const [index, bodies] of told.entries()) {
    const answers = [...bodies].filter((body) => body.startsWith('{'));
    const others = PEOPLE.toSpliced(index, 1).join('|');
    expect(answers.length).toBeGreaterThan(8);
    for (const body of answers) expect(body).not.toMatch(new RegExp(`model|mock|agent|person|human|latency|${others}`));
    // What is told of a seat has the same shape, whoever holds it.
    const { events } = answers.map((body) => JSON.parse(body).view).findLast((view) => view?.ending);
    const speeches = events.filter(({ type }) => type === 'speech');
    expect(speeches.length).toBeGreaterThan(4);
    expect(new Set(speeches.map((event) => pathsIn(event).join())).size).toBe(1);
  }

  const named = [
    [1, 2, 3],
    [5, 6],
  ];
  const guesses = games.flatMap((game, round) =>
    game
      .filter(({ person }) => person)
      .flatMap(() => game.filter(({ person }) => !person).map(({ seat }) => named[round].includes(seat))),
  );
  const detected = guesses.filter(Boolean).length / guesses.length;
  const ofModels = report.people.detection.find(({ agent }) => agent === 'all models');
  expect(ofModels).toMatchObject({ guesses: 24, value: detected });
  expect([ofModels.value_low < detected, detected < ofModels.value_high]).toEqual([true, true]);
  for (const person of PEOPLE) {
    const own = seats.filter(({ agent }) => agent === person);
    expect(report.people.by_seat.find(({ agent }) => agent === person)).toMatchObject({
      games: 2,
      wins: own.filter(({ won }) => won).length,
      draws: own.filter(({ winner }) => winner === 'draw').length,
    });
  }

  await host.goto(`${url}/runs/${run_id}?token=${token}`);
  const detection = host.locator('section', { hasText: 'Taken for a model' }).locator('table');
  await detection.waitFor();
  expect((await cellsOf(detection)).find(([name]) => name === 'all models')[2]).toBe(percent(detected));
  const printed = await cli.printed('runs', 'show', run_id);
  for (const index of range(await host.locator('table').count()))
    await expectPrinted(host.locator('table').nth(index), printed);

  const out = join(scratch(), 'people');
  await cli.json('export', 'people', '--pseudonyms', '--out', out);
  expect(readFileSync(join(out, 'guesses.csv'), 'utf8').trim().split('\n')).toHaveLength(1 + 2 * 3 * 6);
}, 400_000);
