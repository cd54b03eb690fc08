import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { beforeAll, describe, expect, test } from 'vitest';
import { battle } from '../../src/arena/battle.js';
import { adoptDataset } from '../../src/datasets/adopt.js';
import { buildKtoDataset } from '../../src/datasets/kto.js';
import { buildSftDataset } from '../../src/datasets/sft.js';
import { quote } from '../../src/games/quote.js';
import { extract } from '../../src/labels/extract.js';
import { verify } from '../../src/labels/verify.js';
import { between, percent, signed } from '../../src/lib/figures.js';
import { storeGames } from '../../src/store/games.js';
import { lineageOf } from '../../src/training/lineage.js';
import { cellsOf, startUi, textOf, visit } from '../support/browser.js';
import { cliFor } from '../support/cli.js';
import { completion, legalAnswer, mockEndpoint } from '../support/endpoint.js';
import { eventually } from '../support/eventually.js';
import { casesIn, GAME, statsIn, verdict } from '../support/games.js';
import { scratch, stageContext, writeFile } from '../support/workspace.js';

const MARKUP = `</script><script>window.ran = 1</script><img src=x onerror="window.ran = 2"><!-- 100% '狼人'`;
const WRITER = '<b>writer</b>';
const { workspace } = stageContext();
const sql = (query) => workspace.query(query);
let context;
let url;
let spoken;
let judged;

beforeAll(async () => {
  using writer = await mockEndpoint((body) => {
    const answer = JSON.parse(legalAnswer(body));
    return completion(
      JSON.stringify('speech' in answer ? { ...answer, speech: MARKUP, reads: `secret ${MARKUP}` } : answer),
    );
  });
  using judge = await mockEndpoint((body) =>
    completion(
      JSON.stringify({
        verdicts: casesIn(body).map((id) => verdict(id, { contradiction: true, analysis: `Wrong: ${MARKUP}` })),
      }),
    ),
  );
  context = stageContext(
    {
      game: GAME,
      agents: { [WRITER]: writer.agent, judge: judge.agent },
      verification: { judge: 'judge', batch_size: 64 },
      kto_dataset: { held_out: 0, balance: { label: { good: 0.5, bad: 0.5 } } },
    },
    { workspace },
  );
  const play = (games, seating, on = context) => battle(on, 'battle', { games, concurrency: 4, seating });
  await play(2, { village: 'sensible', werewolves: WRITER });
  await play(50, { village: 'flawed', werewolves: 'sensible' });
  await play(
    8,
    { village: 'sensible', werewolves: 'flawed' },
    stageContext({ game: { board: '9p_seer_witch_hunter' } }, { workspace }),
  );
  await extract(context);
  await verify(context);
  judged = judge.requests.map(({ body }) => body.messages[1].content);
  [spoken] = await sql(`SELECT * FROM turns JOIN seats USING (game_id, seat) JOIN labels USING (game_id, turn)
                        WHERE agent = '${WRITER}' AND kind = 'speech' AND good ORDER BY game_id, turn`);
  ({ url } = await startUi(cliFor(workspace.root)));
});

describe('games', () => {
  test('are paged, and filtered by agent, board, winner and label', async () => {
    const page = await visit(`${url}/games`);
    const listed = () =>
      page.locator('.grid a').evaluateAll((links) => links.map((link) => link.pathname.slice('/games/'.length)).sort());
    const shows = async (query) => {
      const ids = (await sql(query)).map(({ id }) => id).sort();
      expect(ids.length).toBeGreaterThan(0);
      await eventually(listed).toEqual(ids);
    };
    await page.getByLabel('Next page').click();
    await textOf(page.locator('.pager')).toBe('31–60 of 60');
    await page.getByLabel('board').selectOption('9p_seer_witch_hunter');
    await shows("SELECT game_id AS id FROM games WHERE board = '9p_seer_witch_hunter'");
    await page.getByLabel('board').selectOption('');
    await page.getByLabel('winner').selectOption('village');
    await shows("SELECT game_id AS id FROM games WHERE winner = 'village'");
    await page.getByLabel('agent').selectOption('flawed');
    await page.getByLabel('label').selectOption('village_abstains');
    await page.reload();
    await shows(`SELECT game_id || '/' || min(turn) AS id FROM labels JOIN seats USING (game_id, seat) JOIN games USING (game_id)
                 WHERE winner = 'village' AND agent = 'flawed' AND rule = 'village_abstains' GROUP BY game_id`);
  });

  test('past the last page show the last, and a new filter starts from its first', async () => {
    const page = await visit(`${url}/games?page=9`);
    await textOf(page.locator('.pager')).toBe('31–60 of 60');
    await page.getByLabel('Previous page').click();
    await textOf(page.locator('.pager')).toBe('1–30 of 60');
    await page.getByLabel('Next page').click();
    await page.getByLabel('agent').selectOption('flawed');
    await textOf(page.locator('.pager')).toBe('1–30 of 58');
  });

  test('are searched by any text, which leads to its turn', async () => {
    const page = await visit(`${url}/games`);
    for (const text of ['ONERROR="window', "100% '狼人'"]) {
      await page.getByLabel('text').fill(text);
      await textOf(page.locator('mark')).toBe(Array(2).fill(text.toLowerCase()).join('\n'));
    }
    for (const text of ['100._', 'target']) {
      await page.getByRole('link', { name: 'Games' }).click();
      await page.locator('.pager').waitFor();
      expect(await page.getByLabel('text').inputValue()).toBe('');
      await page.getByLabel('text').fill(text);
      await textOf(page.locator('.empty')).toContain('No game matches');
    }
    await page.getByLabel('text').fill('onerror');
    await page.locator('.grid a').first().click();
    await textOf(page.locator('.moment[aria-current=true]')).toContain(MARKUP);
  });
});

describe('a replay', () => {
  const expectOnlyText = async (page) => {
    await textOf(page.locator('.moment[aria-current=true] [data-event=speech]')).toBe(MARKUP);
    expect(
      await page.evaluate(() => [window.ran, document.querySelectorAll('#root :is(img, script, b)').length]),
    ).toEqual([undefined, 0]);
  };

  test('opens a turn by its URL, with its prompt, response, reasoning, label and verdict, all as text', async () => {
    const page = await visit(`${url}/games/${spoken.game_id}/${spoken.turn}`);
    await expectOnlyText(page);
    const section = (name) => page.getByRole('region', { name });
    expect(await section('Prompt').locator('pre').allTextContents()).toEqual(
      spoken.messages.map(({ content }) => content),
    );
    expect(await section('Response').locator('pre').textContent()).toBe(spoken.response);
    await textOf(section('Private reasoning')).toContain(`secret ${MARKUP}`);
    await textOf(section('Labels')).toContain(spoken.reason);
    await textOf(section('Verdict')).toMatch(/contradiction[\s\S]*Wrong: <\/script>/);
    const [prompt, speech] = await section('Verdict').locator('.case pre').allTextContents();
    expect(judged.some((request) => request.includes(`situation: ${quote(prompt)}\nspeech: ${quote(speech)}`))).toBe(
      true,
    );
    expect([speech, await section('Verdict').locator('.case').textContent()]).toEqual([
      MARKUP,
      expect.not.stringContaining(`secret ${MARKUP}`),
    ]);
  });

  test('is stepped by keyboard through every turn, to the deaths and ballots that were stored', async () => {
    const [{ game_id }] = await sql("SELECT game_id FROM games WHERE language = 'zh' ORDER BY game_id");
    const page = await visit(`${url}/games/${game_id}`);
    await page.locator('.token').first().waitFor();
    expect(await page.locator('.token.dead').count()).toBe(0);
    const visited = [];
    while (await page.getByLabel('Step on').isEnabled()) {
      await page.keyboard.press('ArrowRight');
      visited.push(page.url().split('/').at(-1));
    }
    const turns = await sql(`FROM turns WHERE game_id = '${game_id}' ORDER BY turn`);
    expect(visited.filter((id) => !id.startsWith('e'))).toEqual(turns.map(({ turn }) => String(turn)));

    const events = (await sql(`FROM events WHERE game_id = '${game_id}' ORDER BY event`)).map(({ data }) =>
      JSON.parse(data),
    );
    const dead = events
      .flatMap((event) => event.dead ?? event.expelled ?? (event.type === 'shot' && event.target) ?? [])
      .filter(Boolean);
    expect((await page.locator('.token.dead strong').allInnerTexts()).map(Number)).toEqual(dead.sort());
    const ballots = events.filter(({ type }) => type === 'ballot');
    expect((await cellsOf(page.locator('.ballots'))).map((cells) => cells.slice(1).filter(Boolean))).toEqual(
      ballots.map(({ votes }) => votes.map(({ target }) => String(target ?? '–'))),
    );
    await page.locator('.moment:has([data-event=ballot]) .pick').first().click();
    await eventually(() => page.locator('.arrow').count()).toBe(
      ballots[0].votes.filter(({ seat, target }) => target && target !== seat).length,
    );
    await page.keyboard.press('Home');
    await eventually(() => page.locator('.token.dead').count()).toBe(0);
  });

  test('shows from one seat only what that seat knew', async () => {
    const seats = await sql(`FROM seats WHERE game_id = '${spoken.game_id}' ORDER BY seat`);
    const page = await visit(`${url}/games/${spoken.game_id}/${spoken.turn}`);
    const roles = () => page.locator('.token').evaluateAll((tokens) => tokens.map((token) => token.dataset.role));
    await eventually(roles).toEqual(seats.map(({ role }) => role));
    const villager = seats.find(({ role }) => role === 'villager');
    await page.keyboard.press(String(villager.seat));
    await eventually(roles).toEqual(seats.map((seat) => (seat === villager ? 'villager' : undefined)));
    const seen = await page.locator('.replay').innerText();
    expect(seen).toContain(MARKUP);
    expect(seen).not.toMatch(/secret|The pack|wolves attack|checks \d|names \d|potion|heals|writer/);
    expect(await page.locator('.moment').last().getAttribute('aria-current')).toBe('true');
    expect(await page.locator('main').innerText()).not.toMatch(/ won\b|\bdraw\b/);

    await page.getByLabel('Point of view').selectOption(String(spoken.seat));
    await eventually(roles).toEqual(seats.map(({ role }) => (role === 'werewolf' ? role : undefined)));
    expect(page.url()).toBe(`${url}/games/${spoken.game_id}/${spoken.turn}?seat=${spoken.seat}`);
    await textOf(page.locator('.inspector')).toContain('secret');
    expect(await page.locator('.replay .badge').count()).toBe(0);
  });

  test('is saved as one file that needs no server', async () => {
    const online = await visit(`${url}/games/${spoken.game_id}`);
    const [download] = await Promise.all([
      online.waitForEvent('download'),
      online.getByRole('link', { name: 'Save' }).click(),
    ]);
    const file = join(scratch(), download.suggestedFilename());
    await download.saveAs(file);
    const page = await visit(`${pathToFileURL(file)}#/${spoken.turn}`);
    await expectOnlyText(page);
    await textOf(page.locator('.inspector')).toContain(spoken.reason);
    await page.keyboard.press('End');
    await textOf(page.locator('.moment[aria-current=true]')).toMatch(/won|draw/);
  });

  test('of Who is the Spy explains a tie and the last round, and gives the rewards', async () => {
    const spy = stageContext({ game: { name: 'spy', max_rounds: 1 } });
    await battle(spy, 'battle', { games: 12, concurrency: 4, seating: { self_play: 'random' } });
    const [{ game_id }] = await spy.workspace.query(
      `SELECT game_id FROM (SELECT game_id, count(*) AS votes FROM turns WHERE kind = 'vote' GROUP BY game_id, target
                            QUALIFY votes = max(votes) OVER (PARTITION BY game_id) AND votes > 1)
       JOIN games USING (game_id) WHERE winner = 'draw' GROUP BY game_id HAVING count(*) = 2 ORDER BY 1`,
    );
    const page = await visit(`${(await startUi(cliFor(spy.workspace.root))).url}/games/${game_id}`);
    await textOf(page.locator('.timeline')).toMatch(/Seats \d and \d are tied, and the lot falls on seat \d/);
    await textOf(page.getByRole('region', { name: 'Result' })).toMatch(/Round 1 was the last.*Rewards: /s);
  });

  test('has a plain form for a game that it has never heard of', async () => {
    const other = stageContext().workspace;
    const game_id = 'coin';
    const events = [
      { type: 'toss', audience: [1], side_up: 'heads' },
      { type: 'call', audience: 'all', seat: 2, text: MARKUP },
    ];
    await storeGames(other, [
      {
        game: {
          game_id,
          game: 'coin',
          board: 'pair',
          language: 'en',
          source: 'battle',
          winner: 'caller',
          stored_at: '2026-01-01',
        },
        seats: ['tosser', 'caller'].map((role, index) => ({
          game_id,
          seat: index + 1,
          role,
          side: role,
          agent: 'someone',
        })),
        turns: [{ ...spoken, game_id, turn: 1, seat: 2, phase: 'the_call', events_before: 1 }],
        events: events.map((event, index) => ({
          game_id,
          event: index + 1,
          type: event.type,
          data: JSON.stringify(event),
        })),
      },
    ]);
    const page = await visit(`${(await startUi(cliFor(other.root))).url}/games/coin/1`);
    await textOf(page.locator('.said')).toBe(`Toss side up: heads\nCall seat: 2 · text: ${MARKUP}`);
    await textOf(page.locator('.inspector')).toContain(spoken.response);
    await page.getByRole('button', { name: 'caller' }).click();
    await textOf(page.locator('.said')).not.toContain('heads');
  });
});

describe('a dataset', () => {
  test('shows its balance before and after resampling, and rows that lead to their turns', async () => {
    const { dataset, counts } = await buildKtoDataset(context);
    const page = await visit(`${url}/datasets`);
    await page.getByRole('link', { name: dataset }).click();
    for (const name of ['label', 'role', 'kind', 'day']) {
      const expected = counts
        .filter(({ by }) => by === name)
        .map(({ value, before, after }) => `${value}${before}→${after}`);
      await eventually(async () =>
        (await cellsOf(page.getByRole('table', { name: `By ${name}` })))
          .map((cells) => cells.join('').replace(/[\s,]/g, ''))
          .sort(),
      ).toEqual(expected.sort());
    }
    await page.getByLabel('role').selectOption('witch');
    await page.getByLabel('label').selectOption('bad');
    await page.getByLabel('kind').selectOption('vote');
    const [first] = await sql(
      "FROM dataset_rows WHERE role = 'witch' AND NOT label AND kind = 'vote' ORDER BY game_id, turn",
    );
    await textOf(page.locator('.rows .completion').first()).toMatch(/^(vote|投票玩家): /);
    await page.getByText('The conversation').first().click();
    await eventually(() => page.locator('.message pre').allTextContents()).toEqual([
      ...first.prompt.map(({ content }) => content),
      first.completion,
    ]);
    await textOf(page.locator('.message.trained')).toContain('trained on');
    await page.locator('.rows a').first().click();
    await textOf(page.locator('.inspector h2')).toMatch(new RegExp(`Witch’s vote\\s+turn ${first.turn}`));
  });

  test('made after an overrule honours and records it, until it is taken back', async () => {
    const plain = stageContext({ game: GAME, kto_dataset: { held_out: 0, balance: 'none' } }, { workspace });
    plain.config.verification = context.config.verification;
    plain.config.agents = context.config.agents;
    const before = await buildKtoDataset(plain);
    const rowsOf = ({ dataset }) =>
      sql(`SELECT game_id, turn, label FROM dataset_rows WHERE dataset_id = '${dataset}' ORDER BY ALL`);
    const rows = await rowsOf(before);
    const [unlabelled] = await sql(
      'SELECT game_id, turn FROM turns ANTI JOIN labels USING (game_id, turn) ORDER BY ALL',
    );
    const rejected = { game_id: spoken.game_id, turn: spoken.turn };
    expect(rows).toContainEqual({ ...rejected, label: false });

    const page = await visit(`${url}/datasets/${before.dataset}`);
    const press = async (name, pressed = true) => {
      await page.getByRole('button', { name, exact: true, pressed: !pressed }).first().click();
      await eventually(() => page.getByRole('button', { name, exact: true, pressed: true }).count()).toBe(
        Number(pressed),
      );
    };
    const open = ({ game_id, turn }) => page.goto(`${url}/games/${game_id}/${turn}`);
    await press('Leave out');
    await open(rejected);
    await textOf(page.locator('.moment[aria-current=true]')).toContain('rejected');
    await press('Good');
    await page.getByLabel('Why').fill('The judge is wrong.');
    await page.getByLabel('Why').press('Enter');
    await textOf(page.locator('.finding').first()).toContain('The judge is wrong.');
    await open(unlabelled);
    await press('Good');
    await page.getByLabel('Why').fill('Typed, and stepped away from.');
    await page.getByLabel('Step on').click();
    await eventually(() => sql(`SELECT note FROM overrules WHERE note LIKE 'Typed%'`)).toHaveLength(1);
    await open(unlabelled);
    await press('Bad');
    await page.goto(`${url}/datasets/${before.dataset}`);
    await textOf(page.getByRole('alert')).toMatch(
      new RegExp(`overrules of \\d turns have changed.*makto rebuild ${before.dataset} --workspace`),
    );

    const after = await buildKtoDataset(plain);
    const isRejected = ({ game_id, turn }) => game_id === rejected.game_id && turn === rejected.turn;
    const expected = [
      ...rows.slice(1).map((row) => (isRejected(row) ? { ...row, label: true } : row)),
      { ...unlabelled, label: false },
    ];
    expect(new Set(await rowsOf(after))).toEqual(new Set(expected));
    expect(after.left_out['rows overruled']).toBe(1);
    expect(after.overrules).toHaveLength(3);
    expect(after.overrules.find(isRejected)).toMatchObject({ label: 'good', note: 'The judge is wrong.' });
    const [{ sources, overrules }] = (await lineageOf(workspace, after.dataset)).origins;
    expect(overrules.map(({ note }) => note).sort()).toEqual([
      '',
      'The judge is wrong.',
      'Typed, and stepped away from.',
    ]);
    expect(sources.filter(({ rule }) => rule === 'overruled')).toHaveLength(2);
    expect(await rowsOf(before)).toEqual(rows);
    const imitated = await rowsOf(await buildSftDataset(plain, { where: `game_id = '${rows[0].game_id}'` }));
    expect([imitated.length > 0, imitated.some(({ turn }) => turn === rows[0].turn)]).toEqual([true, false]);
    await page.goto(`${url}/datasets/${after.dataset}`);
    await textOf(page.locator('.heading')).toContain('Honours 3 overrules');

    for (const [turn, name] of [
      [rows[0], 'Leave out'],
      [rejected, 'Good'],
      [unlabelled, 'Bad'],
    ]) {
      await open(turn);
      await press(name, false);
    }
    expect((await buildKtoDataset(plain)).dataset).toBe(before.dataset);
  });

  test('of pairs shows both replies, from near the place where they differ', async () => {
    const alike = 'I have thought it over. '.repeat(20);
    const pairs = [
      { prompt: 'Q', chosen: MARKUP, rejected: 'Pass' },
      { prompt: 'Q', chosen: `${alike}Vote 3`, rejected: `${alike}Vote 5` },
    ];
    const { dataset } = await adoptDataset(context, 'dpo', writeFile('pairs.json', pairs));
    const page = await visit(`${url}/datasets/${dataset}`);
    await textOf(page.locator('.heading')).toContain('2 training pairs');
    await eventually(async () => (await page.locator('.rows .pair').allTextContents()).sort()).toEqual([
      `chosen${MARKUP}rejectedPass`,
      'chosen… I have thought it over. Vote 3rejected… I have thought it over. Vote 5',
    ]);
  });
});

test('an open leaderboard takes in new games', async () => {
  const other = stageContext({ game: GAME });
  const page = await visit(`${(await startUi(cliFor(other.workspace.root))).url}/leaderboard`);
  await textOf(page.locator('.empty')).toContain('Nobody is rated yet');
  await battle(other, 'battle', { games: 2, concurrency: 2, seating: { village: 'random', werewolves: 'sensible' } });
  await textOf(page.locator('.matrix')).toContain('as werewolves');
});

test('the leaderboard has the ratings and the head-to-head rates of makto stats', async () => {
  const { ratings, by_pairing } = await statsIn(workspace, {}, 'flawed');
  const page = await visit(`${url}/leaderboard`);
  await page.getByLabel('anchor').selectOption('flawed');
  await eventually(() => cellsOf(page.locator('.grid'))).toEqual(
    ratings.agents.map(({ agent, games, rating, rating_low, rating_high }) => [
      agent,
      String(games),
      signed(rating),
      between(rating_low, rating_high, signed),
      '',
    ]),
  );
  const names = ratings.agents.map(({ agent }) => agent);
  const rateOf = (row, column) =>
    by_pairing.find(({ agent, opponent }) => agent === row && opponent === column)?.win_rate;
  expect(
    (await cellsOf(page.locator('.matrix'))).map((cells) => cells.slice(1).map((cell) => cell.replace(/%.*/, '%'))),
  ).toEqual(
    names.map((row) => names.map((column) => (rateOf(row, column) === undefined ? '·' : percent(rateOf(row, column))))),
  );
});
