import { utimesSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { buildKtoDataset } from '../../src/datasets/kto.js';
import { extract } from '../../src/labels/extract.js';
import { overrule } from '../../src/labels/overrules.js';
import { verify } from '../../src/labels/verify.js';
import { lineageOf } from '../../src/training/lineage.js';
import { cliFor } from '../support/cli.js';
import { completion, mockEndpoint } from '../support/endpoint.js';
import { casesIn, GAME, labelledGames, verdict } from '../support/games.js';
import { scratch, stageContext, writeFile } from '../support/workspace.js';

const rule = (name, good, applies) => `{ name: '${name}', good: ${good}, reason: '', applies: ${applies} }`;
const VOTES = rule('votes', true, "({ kind }) => kind === 'vote'");
const SPEAKS = rule('speaks', false, "({ kind }) => kind === 'speech'");

let workspace;
beforeAll(async () => {
  workspace = await labelledGames(12, { village: 'flawed', werewolves: 'random' });
});
const contextWith = (rules, more = {}) => stageContext({ game: GAME, labels: { rules }, ...more }, { workspace });
const count = async (from) => (await workspace.values(`SELECT count(*) ${from}`))[0];

test('own rules label turns under the name of their file, again after an edit, and lineage shows which', async () => {
  const folder = scratch();
  const datasets = [];
  for (const [time, first] of [VOTES, VOTES.replace("'vote'", "'action'")].entries()) {
    const file = writeFile('mine.ts', `export default [${first}, ${SPEAKS}];`, folder);
    utimesSync(file, time, time);
    const context = contextWith(file);
    const { rule_set, newly_labelled, rules } = await extract(context);
    expect([rule_set, newly_labelled, rules[0].count]).toEqual([
      'mine',
      12,
      await count(`FROM turns WHERE kind = '${['vote', 'action'][time]}'`),
    ]);
    datasets.push((await buildKtoDataset(context)).dataset);
  }
  const files = await Promise.all(datasets.map(async (id) => (await lineageOf(workspace, id)).origins[0].files));
  expect(files).toMatchObject(Array(2).fill([{ setting: 'labels.rules' }]));
  expect(files[0][0].digest).not.toBe(files[1][0].digest);
});

test('rules that extend a set win over it on the turns that they apply to', async () => {
  await extract(contextWith(writeFile('more.ts', `export default { extends: 'default', rules: [${VOTES}] };`)));
  const labelsOf = (set, votes) =>
    workspace.query(
      `SELECT game_id, turn, rule FROM labels JOIN turns USING (game_id, turn) WHERE rule_set = '${set}' AND (kind = 'vote') = ${votes} ORDER BY ALL`,
    );
  expect(await labelsOf('more', false)).toEqual(await labelsOf('default', false));
  expect(new Set((await labelsOf('more', true)).map(({ rule }) => rule))).toEqual(new Set(['votes']));
});

test.each([
  ['a.ts', "export default [{ name: 'x', good: 'yes' }];", /a\.ts: its default export: rules\.0\.good/],
  ['a.ts', `export default [${VOTES}, ${VOTES}];`, 'give each rule its own name'],
  ['a.ts', `export default { extends: 'usual', rules: [${VOTES}] };`, 'extends'],
  ['a.ts', `export default [${rule('x', true, '(turn) => turn.no.such')}];`, /the rule x failed on the turn \w+\/1/],
  ['a.ts', `export default [${rule('x', true, 'async () => false')}];`, 'applies must not be async'],
  ['default.ts', `export default [${VOTES}];`, '"default" is a built-in rule set'],
  ['a.py', 'rules = []', 'written in TypeScript or JavaScript'],
])('%s with %j is refused', (name, source, message) =>
  expect((async () => extract(contextWith(writeFile(name, source))))()).rejects.toThrow(message),
);

test('labels try counts what a rule would label and how it agrees, and stores nothing', async () => {
  const votes = "FROM turns JOIN seats USING (game_id, seat) JOIN games USING (game_id) WHERE kind = 'vote'";
  const [one, another] = await workspace.query(`SELECT game_id, turn ${votes} LIMIT 2`);
  await overrule(workspace, { ...one, label: 'good', note: '' });
  await overrule(workspace, { ...another, label: 'bad', note: '' });
  await extract(
    contextWith('counterfactual', {
      labels: { rules: 'counterfactual', counterfactual: { kinds: ['vote'], turns_per_game: 8 } },
    }),
  );
  const labelled = (set) =>
    workspace
      .query(
        `SELECT count(*) FILTER (good) AS same, count(*) AS all FROM labels JOIN turns USING (game_id, turn) WHERE rule_set = '${set}' AND kind = 'vote'`,
      )
      .then(([row]) => Object.values(row));
  const stored = await count('FROM labels');

  const trial = await cliFor(workspace.root).json('labels', 'try', writeFile('new.ts', `export default [${VOTES}];`));
  expect(trial).toMatchObject({ set: 'new', against: 'default', games: 12, turns: await count('FROM turns') });
  expect(trial.rules[0]).toMatchObject({
    turns: await count(votes),
    by_agent: { flawed: await count(`${votes} AND agent = 'flawed'`) },
    by_role: { seer: await count(`${votes} AND role = 'seer'`) },
    examples: { length: 3 },
    agreement: {
      other_set: await labelled('default'),
      wins: [await count(`${votes} AND won`), await count(`${votes} AND winner <> 'draw'`)],
      counterfactual: await labelled('counterfactual'),
      overrules: [1, 2],
    },
  });
  expect(trial.rules[0].agreement.counterfactual[1]).toBeGreaterThan(0);
  expect(await count('FROM labels')).toBe(stored);
});

test('a rubric is what the judge is told, has verdicts of its own, and is tried against overrules', async () => {
  using judge = await mockEndpoint((body) =>
    completion(JSON.stringify({ verdicts: casesIn(body).map((id) => verdict(id, { contradiction: id < 'case-8' })) })),
  );
  const verifyBy = (text) =>
    verify(
      contextWith('outcome', {
        agents: { judge: judge.agent },
        verification: { judge: 'judge', batch_size: 64, rubric: writeFile('r.md', text) },
      }),
    );
  await extract(contextWith('outcome'));
  const { verifier, rejected, accepted } = await verifyBy('Be strict.');
  expect(judge.requests[0].body.messages[0].content).toMatch(/^Be strict\.\n\nReply with one JSON object/);
  expect((await verifyBy('Be kind.')).verifier).not.toBe(verifier);

  const [speech] = await workspace.query(
    'SELECT game_id, turn FROM verdicts WHERE contradiction AND verifier = $verifier LIMIT 1',
    { verifier },
  );
  await overrule(workspace, { ...speech, label: 'good', note: '' });
  const cli = cliFor(workspace.root);
  expect(await cli.refusal('labels', 'try', '--judge')).toContain('Give --judge one of the stored verifiers');
  expect(await cli.json('labels', 'try', '--judge', verifier)).toMatchObject({
    turns: accepted + rejected,
    rules: [
      { rule: 'accepted', turns: accepted },
      { rule: 'contradiction', turns: rejected, agreement: { overrules: [0, 1] } },
      {},
      {},
      {},
    ],
  });
  expect((await lineageOf(workspace, `${speech.game_id}/${speech.turn}`)).files).toContainEqual(
    expect.objectContaining({ owner: verifier, setting: 'verification.rubric' }),
  );
});

test('a rubric with no judge, and a judge with a system prompt, are refused', () => {
  expect(() => stageContext({ verification: { rubric: 'Be strict.' } })).toThrow('name the model that applies it');
  const agents = { judge: { type: 'openai', model: 'm', system_prompt: 'Be strict.' } };
  expect(() => stageContext({ agents, verification: { judge: 'judge' } })).toThrow('give it verification.rubric');
});
