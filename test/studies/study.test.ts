import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { countBy, groupBy, range } from 'es-toolkit';
import { globSync } from 'tinyglobby';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { withPlugin } from '../../src/config/schema.js';
import { dealOf } from '../../src/studies/seating.js';
import { startUi, visit } from '../support/browser.js';
import { cliFor } from '../support/cli.js';
import { mockEndpoint, refusal } from '../support/endpoint.js';
import { GAME } from '../support/games.js';
import { scratch, writeFile } from '../support/workspace.js';

const configWith = (study, more = {}) => ({ game: GAME, study: { models: ['sensible'], ...study }, ...more });

describe('seats', () => {
  const dealsOf = (study) => {
    const config = withPlugin(loadConfig(configWith(study)));
    return range(1, 1401).map((round) => {
      const { setup, seats } = dealOf(config, round);
      return config.plugin.game
        .start(setup.options, setup.seed)
        .seats.map((seat, index) => ({ ...seat, name: seats[index] }));
    });
  };

  test('are drawn so that neither a number nor a role tells a person from a model', () => {
    const seats = dealsOf({ people: ['Ann', 'Bo', 'Cy'], models: ['sensible', 'flawed', 'random'] }).flat();
    for (const key of ['seat', 'role'])
      for (const some of Object.values(groupBy(seats, (seat) => seat[key])))
        expect(some.filter(({ name }) => /^[A-Z]/.test(name)).length / some.length).toBeCloseTo(3 / 7, 1);
    const held = countBy(seats, ({ name }) => name);
    expect(Math.abs(held.sensible - held.random)).toBeLessThanOrEqual(1);
  });

  test('in teams put the people on one side, and on each side in turn', () => {
    const deals = dealsOf({ people: ['Ann', 'Bo', 'Cy', 'Di', 'Ed'], seating: 'teams' }).slice(0, 4);
    const sidesOf = (seats, isPerson) => [
      ...new Set(seats.filter(({ name }) => (name !== 'sensible') === isPerson).map(({ side }) => side)),
    ];
    expect(deals.map((seats) => [sidesOf(seats, true).length, sidesOf(seats, false).length])).toEqual(
      Array(4).fill([1, 1]),
    );
    expect(sidesOf(deals[0], true)).not.toEqual(sidesOf(deals[1], true));
  });
});

test.each([
  [{ people: ['Ann', ' ann '] }, 'study.people: someone is named twice'],
  [{ people: ['random'] }, 'is the name of an agent'],
  [{ people: ['=cmd()'] }, 'expected a name'],
  [{ people: range(7) }, 'one at least is for a model'],
  [{ people: ['Ann'], seating: 'teams' }, 'they must fill a side'],
  [{ people: ['Ann'], models: ['human'] }, 'is a person'],
  [{ people: ['Ann'], stand_in: 'nobody' }, 'study.stand_in'],
  [{ people: ['Ann'], consent: 'missing.txt' }, 'missing.txt'],
])('%j is refused', (study, cause) => expect(() => loadConfig(configWith(study))).toThrow(cause));

/** Starts a study and `makto ui`, and gives each person's address in its API. */
async function begin(cli, config) {
  const { url, token } = await startUi(cli);
  const headers = { authorization: `Bearer ${token}` };
  const api = async (path, body) =>
    (await fetch(`${url}/api${path}`, { headers, ...(body && { method: 'POST', body: JSON.stringify(body) }) })).json();
  const command = cli.start('study', writeFile('study.yaml', config), '--seed', 2, '--json');
  const places = async () => (await api('/tables')).tables[0]?.places ?? [];
  await vi.waitUntil(async () => (await places()).length === config.study.people.length, 60_000);
  return {
    api,
    command,
    lobby: `${url}/play?token=${token}`,
    links: (await places()).map(({ key }) => `/seat/${key}`),
  };
}

/** Does whatever is asked of some people, until the study ends. Returns the steps that the first went through. */
async function obey({ api, command }, links, { unless = () => false } = {}) {
  const steps = [];
  for (; command.exitCode === null; await sleep(20))
    for (const link of links) {
      const { question, study } = await api(link);
      if (link === links[0] && steps.at(-1) !== study.step) steps.push(study.step);
      if (await unless(link, study)) continue;
      const { step, round } = study;
      if (step === 'welcome') await api(link, { action: 'consent' });
      if (question) await api(link, { action: 'answer', id: question.id, text: question.choices?.[0] ?? 'Hello.' });
      if (step === 'guessing') await api(link, { action: 'guess', round, seats: [1] });
      if (step === 'result' || step === 'abandoned') await api(link, { action: 'next', round });
    }
  return steps;
}

test('in teams, those who are there take the seats, and the people are scored by the game', async () => {
  const cli = cliFor(scratch());
  const study = await begin(cli, configWith({ people: [...'ABCDEFG'], games: 2, seating: 'teams', pace_s: 0 }));
  for (const link of study.links.slice(5)) await study.api(link, { action: 'leave' });
  await obey(study, study.links.slice(0, 5));
  const { people } = JSON.parse((await study.command).stdout);
  const games = await cli.sql(
    'SELECT count(*) AS seats, bool_or(won) AS won FROM seats WHERE person GROUP BY game_id ORDER BY 1',
  );
  expect(games.map(({ seats }) => seats)).toEqual([2, 5]);
  expect(people.head_to_head).toMatchObject([
    { opponent: 'sensible', games: 2, wins: games.filter(({ won }) => won).length },
  ]);
});

test('a game that fails is recorded and the next is dealt, closing keeps the guesses so far, and ann is Ann', async () => {
  let isBroken = false;
  using endpoint = await mockEndpoint(() =>
    isBroken ? refusal(400, { message: 'too long', code: 'context_length_exceeded' }) : undefined,
  );
  const cli = cliFor(scratch());
  const settings = (people, games) =>
    configWith({ people, games, models: ['gpt'], pace_s: 0 }, { agents: { gpt: endpoint.agent } });
  const first = await begin(cli, settings(['Ann'], 2));
  const steps = await obey(first, first.links, {
    unless(_link, { step }) {
      if (step === 'welcome' || step === 'abandoned') isBroken = step === 'welcome';
    },
  });
  expect(steps).toContain('abandoned');
  expect(JSON.parse((await first.command).stdout)).toMatchObject({ games: 1, failed: 1 });
  expect(await cli.sql('FROM failed_games')).toHaveLength(1);

  const second = await begin(cli, settings(['ann', 'Bo'], 1));
  const guessers = () => cli.sql('SELECT DISTINCT game_id, agent FROM guesses JOIN seats USING (game_id, seat)');
  await obey(second, second.links, {
    async unless(link, { step }) {
      if (link === second.links[0] || step !== 'guessing') return false;
      const [{ run_id, open }] = (await second.api('/tables')).tables;
      if (open && (await guessers()).length === 2) await second.api(`/runs/${run_id}/cancel`, {});
      return true;
    },
  });
  expect((await guessers()).map(({ agent }) => agent)).toEqual(['Ann', 'Ann']);
});

const gamesOfPeople = (cli) => cli.sql('SELECT agent, count(*) AS games FROM seats WHERE person GROUP BY 1 ORDER BY 1');

test('with a clock, the next game waits out the whole group’s break, but not for ever for one who has gone', async () => {
  const [cli, CLOCK_S] = [cliFor(scratch()), 4];
  const study = await begin(cli, configWith({ people: ['Ann', 'Bo'], games: 3, turn_clock_s: CLOCK_S, pace_s: 0 }));
  const [, bo] = study.links;
  let breakEndsAt;
  await obey(study, study.links, {
    unless(link, { step, round }) {
      if (step !== 'result') return false;
      breakEndsAt ??= Date.now() + 3 * 1000 * CLOCK_S;
      return round === 1 ? Date.now() < breakEndsAt : link === bo;
    },
  });
  expect(await gamesOfPeople(cli)).toEqual([
    { agent: 'Ann', games: 3 },
    { agent: 'Bo', games: 2 },
  ]);
});

test('the host can go on without someone who never comes, and save a replay with pseudonyms', async () => {
  const cli = cliFor(scratch());
  const study = await begin(cli, configWith({ people: ['Ann Lee', 'Bo'], pace_s: 0 }));
  const host = await visit(study.lobby);
  host.once('dialog', (dialog) => dialog.accept());
  await host.getByRole('button', { name: 'Go on without' }).last().click();
  await obey(study, study.links.slice(0, 1));
  expect(await gamesOfPeople(cli)).toEqual([{ agent: 'Ann Lee', games: 1 }]);

  const [{ game_id }] = await cli.sql('FROM games');
  await host.goto(new URL(`/games/${game_id}`, study.lobby).href);
  const namesIn = async (name) => {
    const [download] = await Promise.all([host.waitForEvent('download'), host.getByRole('link', { name }).click()]);
    return [...new Set(readFileSync(await download.path(), 'utf8').match(/Ann Lee|person-\d/g))];
  };
  expect([await namesIn('Save'), await namesIn('With pseudonyms')]).toEqual([['Ann Lee'], ['person-1']]);
});

describe('where Ann plays, Bo leaves after a turn and Cy lets the clock run out', () => {
  const cli = cliFor(scratch());
  const CLOCK_S = 3;
  let report;
  let waits;

  beforeAll(async () => {
    const study = { people: ['Ann', 'Bo', 'Cy'], games: 2, turn_clock_s: CLOCK_S, stand_in: 'flawed', pace_s: 0.1 };
    const config = configWith(study, { game: { ...GAME, board: '9p_seer_witch_guard', max_days: 3 } });
    const { api, command, links } = await begin(cli, config);
    const [ann, bo, cy] = links;
    for (const link of [ann, bo, cy]) await api(link, { action: 'consent' });
    const answer = (link, { id, choices }) =>
      api(link, {
        action: 'answer',
        id,
        text: choices?.[0] ?? 'I am Ann or Bo.',
        reason: choices ? 'A hunch.' : undefined,
      });
    waits = [];
    for (; command.exitCode === null; await sleep(20)) {
      const [
        {
          question,
          study: { step, round },
        },
        his,
      ] = [await api(ann), await api(bo)];
      if (question) await answer(ann, question).then(() => waits.push(question.seconds_left));
      if (step === 'guessing') await api(ann, { action: 'guess', round, seats: range(1, 10) });
      if (step === 'result') await api(ann, { action: 'next', round });
      if (his.question) await answer(bo, his.question).then(() => api(bo, { action: 'leave' }));
    }
    const { stdout, stderr, exitCode } = await command;
    expect(exitCode, stderr).toBe(0);
    report = JSON.parse(stdout);
  }, 300_000);

  const turnsOf = (name) =>
    cli.sql(
      `SELECT stand_in, turn, game_id FROM turns JOIN seats USING (game_id, seat) WHERE agent = '${name}' ORDER BY turn`,
    );

  test('the stand-in’s turns are marked, and are not counted as theirs', async () => {
    const [ann, bo, cy] = await Promise.all(['Ann', 'Bo', 'Cy'].map(turnsOf));
    expect(Math.max(...waits)).toBeLessThan(CLOCK_S);
    expect(ann.filter(({ stand_in }) => stand_in)).toEqual([]);
    expect(bo.map(({ stand_in }) => stand_in)).toEqual([null, ...Array(bo.length - 1).fill('flawed')]);
    expect(new Set(cy.map(({ stand_in }) => stand_in))).toEqual(new Set(['flawed']));
    expect(report.people.stand_in_turns).toBe(bo.length - 1 + cy.length);
    expect(report.people.by_seat.map(({ agent, games }) => [agent, games])).toEqual(
      expect.arrayContaining([
        ['Ann', 2],
        ['all people', 2],
        ['stand-in (flawed)', 2],
        ['flawed', 2],
      ]),
    );
    expect(report.behaviour.filter(({ agent }) => agent === 'Cy')).toEqual([]);
    const { usage } = await cli.json('stats');
    expect(usage.find(({ agent }) => agent === 'Bo').turns).toBe(1);
  });

  test('guesses about a shared seat are left out, and naming every seat is no better than guessing', () =>
    expect(
      report.people.detection.map(({ agent, guesses, value, by_chance }) => [agent, guesses, value, by_chance]),
    ).toEqual([
      ['flawed', 2, 1, 1],
      ['sensible', 12, 1, 1],
      ['all models', 14, 1, 1],
    ]));

  test('the people’s own turns become SFT rows, with their reasons', async () => {
    const { dataset } = await cli.json('dataset', 'sft', '--agent', 'people', '--set', 'game.language=en');
    const rows = await cli.sql(`SELECT game_id, turn, completion FROM dataset_rows WHERE dataset_id = '${dataset}'`);
    const own = [...(await turnsOf('Ann')), ...(await turnsOf('Bo'))].filter(({ stand_in }) => !stand_in);
    const place = ({ game_id, turn }) => `${game_id}/${turn}`;
    expect(new Set(rows.map(place))).toEqual(new Set(own.map(place)));
    expect(rows.some(({ completion }) => completion.includes('A hunch.'))).toBe(true);
  });

  test('exported and imported, people are still people, and stand-ins stand-ins', async () => {
    const [out, other] = [join(scratch(), 'out'), cliFor(scratch())];
    await cli.json('export', 'games', '--out', out);
    await other.json('import', out);
    const query =
      'SELECT game_id, turn, agent, person, stand_in FROM turns JOIN seats USING (game_id, seat) ORDER BY ALL';
    expect(await other.sql(query)).toEqual(await cli.sql(query));
  });

  test('with pseudonyms, no export names anyone but in their own words', async () => {
    const [{ dataset_id }] = await cli.sql('FROM datasets');
    for (const what of [['people'], ['games'], ['dataset', dataset_id]]) {
      const textOf = async (...options) => {
        const out = join(scratch(), 'out');
        await cli.json('export', ...what, '--out', out, ...options);
        const files = globSync('**', { cwd: out });
        return [...files, ...files.map((file) => readFileSync(join(out, file), 'utf8'))]
          .join('\n')
          .replaceAll('I am Ann or Bo.', '');
      };
      expect(await textOf()).toMatch(/\bAnn\b/);
      const hidden = await textOf('--pseudonyms');
      expect([hidden.match(/\b(Ann|Bo|Cy)\b/g), /person-\d/.test(hidden)]).toEqual([null, true]);
    }
  });
});
