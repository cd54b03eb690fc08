import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { packagePath } from '../../src/lib/package.js';
import { freePort } from '../../src/lib/ports.js';
import { startUi, textOf, visit } from '../support/browser.js';
import { cliFor, processesMentioning } from '../support/cli.js';
import { gatedEndpoint, mockEndpoint } from '../support/endpoint.js';
import { eventually } from '../support/eventually.js';
import { GAME } from '../support/games.js';
import { expectOnlyChinese, linksOn, move, playUntil, SPEECH, toldTo } from '../support/playing.js';
import { scratch, writeFile } from '../support/workspace.js';

test('a run shows its progress, pace and spending as it goes, and why it stopped', async () => {
  let hurry = false;
  using endpoint = await mockEndpoint(async (_body, { count }) => {
    if (!hurry) await sleep(100);
    while (!hurry && count > 200) await sleep(100);
  });
  const cli = cliFor(join(scratch(), "Ann's runs"));
  const page = await visit((await startUi(cli)).url);
  const config = writeFile('battle.yaml', {
    game: GAME,
    agents: { paid: { ...endpoint.agent, price: { input: 10, output: 100 } } },
    battle: { games: 20, concurrency: 1, seating: { self_play: 'paid' } },
  });
  const command = cli.start('battle', config, '--max-calls', 300, '--seed', 1);
  await page.getByRole('link', { name: /^battle-/ }).click();
  await textOf(page.locator('.stages .running')).toMatch(
    /Battle\s+Games \d+ of 20 · [\d.]+ a (second|minute) · about .* left/,
  );
  hurry = true;
  await command;
  await textOf(page.getByRole('alert')).toContain('The budget of 300 calls is spent');
  const [{ games }] = await cli.sql('SELECT count(*) AS games FROM games');
  await textOf(page.locator('.stages .halted')).toContain(`Games ${games} of 20`);
  await textOf(page.locator('.figures')).toMatch(/300\s+of 300[\s\S]*33,000[\s\S]*\$0\.60/);

  const resume = await page.getByRole('alert').locator('code').innerText();
  expect((await command).stderr).toContain(resume);
  const makto = `"${process.execPath}" "${packagePath('bin/makto.js')}"`;
  await execa(resume.replace('makto', makto), { shell: true, cwd: scratch(), reject: false });
  await textOf(page.locator('.figures')).toMatch(/of 600/);
  expect(endpoint.requests.length).toBeGreaterThan(300);
});

const over = (page) => page.getByRole('link', { name: /Open the replay|查看回放/ }).isVisible();

test('two people share a table through their own links, past a reload and a killed worker, and learn no hidden role', async () => {
  using endpoint = await mockEndpoint();
  const workspace = scratch();
  const cli = cliFor(workspace);
  const port = await freePort();
  const startWorker = async () => {
    const command = cli.start('worker', '--port', port);
    await once(command.stdout, 'data');
    return { command };
  };
  let worker = await startWorker();
  try {
    const { url, token } = await startUi(cli);
    const config = writeFile('table.yaml', {
      game: { ...GAME, max_days: 2 },
      agents: { paid: endpoint.agent, person: { type: 'human', via: 'browser' } },
      battle: {
        games: 1,
        seating: { werewolves: 'paid', village: 'sensible', replace: { seats: 'gods_seer-witch', agent: 'person' } },
      },
    });
    const command = cli.start('battle', config, '--seed', 4, '--json');
    const host = await visit(`${url}/play?token=${token}`);
    const links = await linksOn(host, 2);
    const pages = [await visit(links[0]), await visit(links[1])];
    const told = pages.map(toldTo);

    for (const path of ['/', '/api/tables', '/api/runs', '/api/games', `/api/runs?token=${links[0].split('/').at(-1)}`])
      expect(await pages[0].evaluate(async (address) => (await fetch(address)).status, path)).toBe(401);
    await host.getByRole('link', { name: /^battle-/ }).click();
    await host.getByText('Settings').click();
    await textOf(host.locator('pre')).toContain('Hidden while people are playing');

    let speaker;
    await playUntil(
      pages,
      async () => {
        for (const page of pages) if (await page.getByLabel('Your speech').isVisible()) speaker = page;
        return speaker;
      },
      { silently: true },
    );
    await speaker.getByLabel('Your speech').fill('Half a thought');
    // A new tab has none of the old one's session.
    const tab = await speaker.context().newPage();
    await tab.goto(speaker.url());
    expect(await tab.getByLabel('Your speech').inputValue()).toBe('Half a thought');
    await tab.close();
    await speaker.reload();
    expect(await speaker.getByLabel('Your speech').inputValue()).toBe('Half a thought');
    worker.command.kill('SIGKILL');
    await worker.command;
    await move(speaker);
    worker = await startWorker();
    await playUntil(pages, async () => (await over(pages[0])) && (await over(pages[1])));

    const { exitCode, stderr } = await command;
    expect([exitCode, stderr.includes('[seat')], stderr).toEqual([0, false]);
    const seats = await cli.sql("FROM seats WHERE agent = 'person' ORDER BY seat");
    const events = (await cli.sql('FROM events ORDER BY event')).map(({ data }) => JSON.parse(data));
    for (const [index, { seat, won }] of seats.entries()) {
      const allowed = events
        .filter(({ audience }) => audience === 'all' || audience.includes(seat))
        .map(({ audience: _audience, ...event }) => event);
      const during = [...told[index]].filter((body) => body.startsWith('{') && !body.includes('"ending"'));
      expect(during.length).toBeGreaterThan(3);
      for (const body of during) {
        const { view } = JSON.parse(body);
        expect(view.events).toEqual(allowed.slice(0, view.events.length));
        expect(body).not.toMatch(/audience|"werewolf"\W+seat|seed|paid|sensible|game_id/);
      }
      await textOf(pages[index].locator('.answering')).toMatch(new RegExp(`draw|You ${won ? 'won' : 'lost'}`));
      await textOf(pages[index].locator('[data-event=speech]')).toContain(SPEECH);
      expect(await pages[index].evaluate(() => window.ran)).toBeUndefined();
    }
    const [{ paid }] = await cli.sql('SELECT count(model) AS paid FROM turns');
    expect(endpoint.requests).toHaveLength(paid);
    await pages[0].getByRole('link', { name: 'Open the replay' }).click();
    await textOf(pages[0].locator('.timeline')).toContain('The pack is');
  } finally {
    worker.command.kill('SIGINT');
    await worker.command;
  }
}, 300_000);

test('a table dealt in the browser offers only legal moves, and goes on after makto ui itself is restarted', async () => {
  // A villager who dies in the first night is asked nothing, so the game could end before its link is seen.
  using endpoint = await gatedEndpoint();
  const workspace = scratch();
  const cli = cliFor(workspace);
  const args = [
    '--port',
    await freePort(),
    '--config',
    writeFile('models.yaml', { game: { max_days: 2 }, agents: { paid: endpoint.agent } }),
  ];
  const first = await startUi(cli, ...args);
  const page = await visit(`${first.url}/play`);
  await page.getByLabel('Board').selectOption('7p_seer_guard');
  await page.getByLabel('People').selectOption('7');
  await page.getByRole('button', { name: 'Deal' }).click();
  await eventually(() => page.getByRole('link', { name: 'Sit here' }).count()).toBe(7);
  const { tables } = await page.evaluate(async () => (await fetch('/api/tables')).json());
  const seats = await Promise.all(
    tables[0].places.map(async ({ key }) => ({ key, ...(await (await fetch(`${first.url}/api/seat/${key}`)).json()) })),
  );
  const wolf = seats.find(({ view }) => view.role === 'werewolf');
  const asked = await visit(`${first.url}/seat/${wolf.key}`);
  await textOf(asked.locator('.choices button')).toBe([1, 2, 3, 4, 5, 6, 7, '否'].join('\n'));
  await fetch(`${first.url}/api/seat/${wolf.key}`, {
    method: 'POST',
    body: JSON.stringify({ action: 'answer', id: '0_night_skill_wolf', text: '8' }),
  });
  await textOf(asked.getByRole('alert')).toBe('不能这样行动。');
  expect((await fetch(`${first.url}/api/seat/${wolf.key}/replay`)).status).toBe(404);
  expect(JSON.stringify(await page.context().cookies())).not.toContain(first.token);
  page.once('dialog', (dialog) => dialog.accept());
  await page.getByRole('button', { name: 'Close table' }).click();
  await textOf(asked.getByRole('status')).toBe('这一桌已经关闭。');
  expect(await (await fetch(`${first.url}/api/tables`)).text()).not.toContain(wolf.key);
  expect(await (await fetch(`${first.url}/api/runs/${tables[0].run_id}`)).text()).not.toContain('seed');

  await page.getByLabel('People').selectOption('1');
  await page.getByLabel('In the other seats').selectOption('paid');
  await page.getByRole('button', { name: 'Deal' }).click();
  await page.getByRole('link', { name: 'Sit here' }).click();
  endpoint.open();
  await eventually(async () => (await page.locator('form').isVisible()) || (await over(page))).toBe(true);
  first.command.kill('SIGINT');
  expect((await first.command).exitCode).toBe(0);
  expect(await processesMentioning(workspace)).toEqual([]);
  await textOf(page.getByRole('alert')).toContain('服务器没有响应');
  await startUi(cli, ...args);
  await eventually(() => page.getByRole('alert').count()).toBe(0);
  await playUntil([page], () => over(page));
  await page.getByRole('link', { name: '查看回放' }).click();
  await page.getByLabel('视角').waitFor();
  // The players' speeches and names are their own.
  await page.locator('[data-event=speech]').evaluateAll((all) => all.map((each) => each.remove()));
  await expectOnlyChinese(page, ['paid']);
  expect(await cli.sql('SELECT agent, count(*) AS seats FROM seats GROUP BY agent ORDER BY agent')).toEqual([
    { agent: 'human', seats: 1 },
    { agent: 'paid', seats: 6 },
  ]);
}, 300_000);
