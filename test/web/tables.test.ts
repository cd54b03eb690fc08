import { hostname, networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { outwardAddress } from '../../src/web/access.js';
import { startUi, textOf, visit } from '../support/browser.js';
import { cliFor } from '../support/cli.js';
import { mockEndpoint } from '../support/endpoint.js';
import { eventually } from '../support/eventually.js';
import { GAME } from '../support/games.js';
import { LONG } from '../support/long.js';
import { linksOn, move, playUntil, speechBox } from '../support/playing.js';
import { scratch, writeFile } from '../support/workspace.js';

const over = (page) => page.getByRole('link', { name: 'Open the replay' }).isVisible();

async function deal(host, names) {
  await host.getByLabel('People').selectOption(String(names.length));
  for (const [index, name] of names.entries()) await host.getByLabel(`Name ${index + 1}`).fill(name);
  await host.getByRole('button', { name: 'Deal' }).click();
}

test(
  'the form’s defaults suit a terse English model, and a name is kept from table to table',
  LONG,
  async () => {
    const cli = cliFor(scratch());
    const { sft_model } = await cli.json('run', 'smoke', '--set', 'kto.max_steps=1', '--set', 'evaluation.pairs=1');
    const { url, token } = await startUi(cli);
    const host = await visit(`${url}/play?token=${token}`);
    await textOf(host.getByLabel('Language').locator('option')).toBe('中文\nEnglish');
    for (const [opponent, name] of [
      [sft_model, 'Ann Lee'],
      [sft_model, ' ann  lee'],
    ]) {
      await host.getByLabel('In the other seats').selectOption(opponent);
      await textOf(host.getByLabel('Language').locator('option')).toBe('English');
      await deal(host, [name]);
      const games = async () => (await cli.sql('FROM seats WHERE person')).length;
      const before = name === 'Ann Lee' ? 0 : 1;
      await eventually(async () => (await games()) > before || (await host.getByLabel(/^Link for/).count()) > 0).toBe(
        true,
      );
      const links = await host.getByLabel(/^Link for/).evaluateAll((inputs) => inputs.map(({ value }) => value));
      const pages = await Promise.all(links.map((link) => visit(link)));
      await playUntil(pages, async () => (await games()) > before, { speech: 'Hello.' });
      await eventually(() => host.getByText(/^Replay game/).count()).toBe(before + 1);
    }
    expect(await cli.sql('SELECT DISTINCT agent, wording FROM seats JOIN games USING (game_id) WHERE person')).toEqual([
      { agent: 'Ann Lee', wording: 'terse' },
    ]);
    const { people, ratings } = await cli.json('stats');
    expect(ratings.agents.map(({ agent }) => agent)).toContain(sft_model);
    expect(people.by_seat.map(({ agent, games }) => [agent, games]).slice(0, 2)).toEqual([
      ['Ann Lee', 2],
      ['all people', 2],
    ]);
  },
  400_000,
);

test('a table that ran out of budget is resumed from the page, and makto resume does not wait for it', async () => {
  using endpoint = await mockEndpoint();
  const cli = cliFor(scratch());
  const config = writeFile('table.yaml', {
    game: { ...GAME, max_days: 1 },
    agents: { paid: endpoint.agent, Ann: { type: 'human', via: 'browser' }, Bo: { type: 'human', via: 'browser' } },
    battle: {
      games: 1,
      seating: { werewolves: 'paid', village: 'sensible', replace: { seats: 'gods_seer', agent: 'Ann' } },
    },
  });
  const { url, token } = await startUi(cli);
  expect((await cli.start('battle', config, '--seed', 4, '--max-calls', 1)).exitCode).toBe(1);
  const resumed = await cli.start('resume');
  expect([resumed.exitCode, resumed.stderr]).toEqual([0, expect.stringContaining('go on from the Play page')]);

  const host = await visit(`${url}/play?token=${token}`);
  const [link] = await linksOn(host, 1);
  const page = await visit(link);
  await textOf(page.getByRole('status')).toContain('paused');
  const resume = host.getByRole('button', { name: 'Resume with twice the budget' });
  const seen = new Set();
  await expect
    .poll(
      async () => {
        if (await resume.isVisible()) await resume.click();
        if (await page.locator('form').isVisible()) {
          const isNight = /check/i.test(await page.locator('form h2').innerText());
          const { tables } = await host.evaluate(async () => (await fetch('/api/tables')).json());
          seen.add(`${isNight ? 'by night' : 'by day'}: ${tables[0].places[0].awaited}`);
          if (await speechBox(page).isVisible()) await textOf(host.locator('.seat-link')).toContain('their turn');
          await move(page);
        }
        return over(page);
      },
      { timeout: 200_000 },
    )
    .toBe(true);
  expect([...seen].sort()).toEqual(['by day: true', 'by night: false']);
  expect(endpoint.requests).toHaveLength((await cli.sql('FROM turns WHERE model IS NOT NULL')).length);
}, 300_000);

test('links carry the address that the server listens on, and an action that fails says that it was not done', async () => {
  expect(outwardAddress('127.0.0.1')).toBeUndefined();
  const cli = cliFor(join(scratch(), 'new'));
  const { url, token, command } = await startUi(cli, '--host', '0.0.0.0');
  const host = await visit(`http://127.0.0.1:${new URL(url).port}/play?token=${token}`);
  await host.getByLabel('Board').selectOption('7p_seer_guard');
  await deal(host, Array(7).fill(''));
  const cards = Object.values(networkInterfaces()).flatMap((card) => card.filter(({ internal }) => !internal));
  const ours = [hostname(), ...cards.map(({ address }) => address)];
  for (const link of await linksOn(host, 7)) expect(ours).toContain(new URL(link).hostname);
  expect(await cli.sql("SELECT json_keys(settings, '$.agents') AS defined FROM runs")).toEqual([
    { defined: ['human'] },
  ]);
  command.kill('SIGINT');
  await command;
  host.once('dialog', (dialog) => dialog.accept());
  await host.getByRole('button', { name: 'Close table' }).click();
  await textOf(host.locator('.controls').getByRole('alert')).toContain('That was not done');
});
