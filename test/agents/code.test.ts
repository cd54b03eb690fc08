import { utimesSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { battle } from '../../src/arena/battle.js';
import { buildKtoDataset } from '../../src/datasets/kto.js';
import { extract } from '../../src/labels/extract.js';
import { packagePath } from '../../src/lib/package.js';
import { lineageOf } from '../../src/training/lineage.js';
import { processesMentioning } from '../support/cli.js';
import { completion, legalAnswer, mockEndpoint, refusal } from '../support/endpoint.js';
import { scratch, stageContext, writeFile } from '../support/workspace.js';

const GAME = { board: '7p_seer_witch', language: 'en', style: 'terse' };

/** Each turn it thinks twice at once, counts its turns, and then asks for its move. It swallows every error that it can. */
const THINKERS = {
  'thinker.ts': `export default async ({ ask, messages, schema, memory, options, seat, events }) => {
    memory.turns = (memory.turns ?? 0) + 1;
    memory.secrets = events.filter((event) => event.audience || (event.type === 'role' && event.seat !== seat)).length;
    const thoughts = await Promise.all([0, 1].map(() => ask(options.question).catch(() => 'lost')));
    const content = [memory.turns, ...thoughts].join(' ');
    return ask([...messages, { role: 'user', content }], schema).catch(() => 'lost');
  };`,
  'thinker.py': `
from concurrent.futures import ThreadPoolExecutor
def answer(turn):
    def ask(*given):
        try:
            return turn.ask(*given)
        except BaseException:
            return "lost"
    print("noise on standard output")
    turn.memory["turns"] = turn.memory.get("turns", 0) + 1
    turn.memory["secrets"] = sum("audience" in e or (e["type"] == "role" and e["seat"] != turn.seat) for e in turn.events)
    thoughts = sorted(ThreadPoolExecutor(2).map(ask, [turn.options["question"]] * 2))
    content = " ".join([str(turn.memory["turns"]), *thoughts])
    return ask([*turn.messages, {"role": "user", "content": content}], turn.schema)
`,
};

const thinking = (body) => (body.response_format ? undefined : completion(`thought-${body.seed}`));
const play = (context, games = 2) =>
  battle(context, 'battle', { games, concurrency: games, seating: { village: 'mine', werewolves: 'sensible' } });

describe.each(Object.keys(THINKERS))('%s', (name) => {
  const code = writeFile(name, THINKERS[name]);
  const settingsFor = ({ agent }, more = {}) => ({
    game: GAME,
    agents: { mine: { ...agent, code, options: { question: 'Think.' } } },
    ...more,
  });
  const OWN_TURNS = "FROM turns JOIN seats USING (game_id, seat) WHERE agent = 'mine'";

  test("remembers within its seat, sees no other seat's secret, and is trained on the call that gave the move", async () => {
    using endpoint = await mockEndpoint(thinking);
    const context = stageContext(
      settingsFor(endpoint, { labels: { rules: 'outcome' }, kto_dataset: { balance: 'none', held_out: 0 } }),
    );
    await play(context);
    const turns = await context.workspace.query(
      `SELECT *, row_number() OVER (PARTITION BY game_id, seat ORDER BY turn) AS nth ${OWN_TURNS}`,
    );
    expect(endpoint.requests).toHaveLength(3 * turns.length);
    for (const { memory, nth, calls, messages, response, prompt_tokens } of turns) {
      expect(JSON.parse(memory)).toEqual({ turns: nth, secrets: 0 });
      expect([calls.length, calls[2], prompt_tokens]).toEqual([3, { messages, response }, 300]);
      expect(calls[0].response).not.toBe(calls[1].response);
    }

    await extract(context);
    const { dataset } = await buildKtoDataset(context);
    const rows = await context.workspace.query(`SELECT prompt, completion FROM dataset_rows WHERE role <> 'werewolf'`);
    const sent = endpoint.requests
      .filter(({ body }) => body.response_format)
      .map(({ body }) => ({ prompt: body.messages, completion: legalAnswer(body) }));
    expect(new Set(rows)).toEqual(new Set(sent));
    expect((await lineageOf(context.workspace, dataset)).origins[0].files).toMatchObject([
      { setting: 'code', file: code },
    ]);
  });

  test('is stopped by the budget in the middle of a turn, and then repeats no call', async () => {
    using endpoint = await mockEndpoint(thinking);
    const stopped = stageContext(settingsFor(endpoint), { limits: { max_calls: 20 } });
    await expect(play(stopped)).rejects.toThrow('20 calls is spent');
    const { workspace } = stopped;
    await play(stageContext(settingsFor(endpoint), { workspace }));
    const [turns] = await workspace.values(`SELECT count(*) ${OWN_TURNS}`);
    expect(endpoint.requests).toHaveLength(3 * turns);
    expect(await workspace.values(`SELECT turn ${OWN_TURNS} AND (fallback OR prompt LIKE '%lost%')`)).toEqual([]);
  });

  test('goes on from its memory in a fork', async () => {
    using endpoint = await mockEndpoint(thinking);
    const counterfactual = { kinds: ['vote'], turns_per_game: 2, alternatives: 2, rollouts: 4 };
    const context = stageContext(
      settingsFor(endpoint, { labels: { rules: 'counterfactual', counterfactual }, kto_dataset: { agents: ['mine'] } }),
    );
    await play(context, 1);
    endpoint.requests.length = 0;
    await extract(context);
    // Every voter has spoken before, so a seat that counted from 1 again would have lost its memory.
    const counts = endpoint.requests
      .filter(({ body }) => body.response_format)
      .map(({ body }) => Number.parseInt(body.messages.at(-1).content, 10));
    expect(Math.min(...counts)).toBeOneOf([2, 3, 4, 5, 6]);
    expect(await context.workspace.values('SELECT DISTINCT other_prompt FROM forks WHERE answer > 0')).toEqual([true]);
  });

  test('gets a fallback move when a call is filtered', async () => {
    using endpoint = await mockEndpoint((body, { count }) =>
      count === 1 ? refusal(400, { code: 'content_filter', message: 'Filtered.' }) : thinking(body),
    );
    expect(await play(stageContext(settingsFor(endpoint)), 1)).toMatchObject({ fallbacks: 1, filtered: 1 });
  });
});

const alone = (name, source, more = {}, options = {}) =>
  stageContext({ game: GAME, agents: { mine: { type: 'code', code: writeFile(name, source), ...more } } }, options);

test.each([
  ['a.ts', 'export default ({ problem, randomAnswer }) => (problem ? randomAnswer() : "nonsense");'],
  ['a.py', 'async def answer(turn):\n    return turn.random_answer() if turn.problem else "nonsense"'],
])('%s, with no model, is told why its answer could not be used', async (name, source) => {
  const context = alone(name, source);
  expect(await play(context)).toMatchObject({ fallbacks: 0 });
  expect(
    await context.workspace.values(
      "SELECT DISTINCT attempts FROM turns JOIN seats USING (game_id, seat) WHERE agent = 'mine'",
    ),
  ).toEqual([2]);
});

test.each([
  ['a.ts', 'export default () => { throw new Error("oops"); };', /the code of "mine", in \w+: oops/],
  ['a.ts', 'export default () => new Promise(() => {});', 'it ran for over timeout_s, 1 s'],
  [
    'a.ts',
    'export default async ({ ask }) => { for (;;) await ask("Well?").catch(() => {}); };',
    'it made over 1000 calls',
  ],
  ['a.ts', 'export default () => ({ vote: 1 });', 'it must return its answer as text'],
  ['a.ts', 'export default ({ ask }) => ask("Well?");', 'It has no model to ask'],
  ['a.py', 'def answer(turn):\n    return 1 / 0', /ZeroDivisionError: division by zero \(.*a\.py, line 2\)/],
  ['a.py', 'import time\ndef answer(turn):\n    time.sleep(100)', 'it ran for over timeout_s, 1 s'],
  ['a.py', 'import os\ndef answer(turn):\n    os.abort()', 'its Python process ended'],
  ['a.py', 'def reply(turn): ...', /a\.py: it must define a function answer\(turn\)/],
])('%s with %j fails its game with the cause', (name, source, cause) =>
  expect(play(alone(name, source, { timeout_s: 1 }), 1)).rejects.toThrow(cause),
);

test('a module with no function, or options with no module, is refused with the config', () => {
  expect(() => alone('a.ts', 'export const answer = () => "";')).toThrow(/a\.ts: its export: default/);
  expect(() => stageContext({ sampling: { options: { depth: 2 } } })).toThrow(
    "sampling.options: these are for the agent's code",
  );
});

test('an edit makes another agent, and a move to another folder does not', async () => {
  const { workspace } = stageContext();
  const [folder, reused] = [scratch(), []];
  for (const [time, [comment, where]] of [
    ['one', folder],
    ['two', folder],
    ['one', scratch()],
  ].entries()) {
    const code = writeFile('a.ts', `export default (turn) => turn.randomAnswer(); // ${comment}`, where);
    utimesSync(code, time, time);
    reused.push(
      (await play(stageContext({ game: GAME, agents: { mine: { type: 'code', code } } }, { workspace }))).reused,
    );
  }
  expect(reused).toEqual([0, 0, 2]);
});

test.each([
  ['crashes', 'os.abort()'],
  ['blocks', 're.match("(a+)+b", "a" * 64)'],
])('a Python turn that %s its process fails only its own game, and no call is repeated', async (_what, fault) => {
  using endpoint = await mockEndpoint();
  const source = `import os, re
def answer(turn):
    reply = turn.ask(turn.messages, turn.schema)
    if turn.role == "seer" and turn.seat < 6:
        ${fault}
    return reply`;
  const code = writeFile('a.py', source);
  const context = stageContext({ game: GAME, agents: { mine: { ...endpoint.agent, code, timeout_s: 2 } } });
  const { games, failed } = await play(context, 5);
  expect([games > 0, failed > 0]).toEqual([true, true]);
  expect(
    await context.workspace.values(
      "SELECT list_filter(lineup, lambda s: s.role = 'seer')[1].seat < 6 FROM failed_games",
    ),
  ).toEqual(Array(failed).fill(true));
  const sent = endpoint.requests.map(({ body }) => JSON.stringify(body));
  expect(new Set(sent).size).toBe(sent.length);
  await expect.poll(() => processesMentioning(code)).toEqual([]);
});

test("an answer that unlike questions both got is stored with the game's own prompt", async () => {
  using endpoint = await mockEndpoint(() => completion('1'));
  const code = writeFile('a.ts', 'export default async ({ ask }) => [await ask("Move?"), await ask("Rate it.")][0];');
  const game = { module: packagePath('templates/examples/environment/matches.py'), players: 2 };
  const context = stageContext({ game, agents: { mine: { ...endpoint.agent, code } } });
  await battle(context, 'battle', { games: 1, concurrency: 1, seating: { self_play: 'mine' } });
  expect(await context.workspace.values("SELECT DISTINCT prompt LIKE 'Whoever takes%' FROM turns")).toEqual([true]);
});
