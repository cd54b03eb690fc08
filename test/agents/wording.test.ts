import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import { promptEditor, replacerOf } from '../../src/agents/wording.js';
import { battle } from '../../src/arena/battle.js';
import { loadConfig } from '../../src/config/load.js';
import { buildSftDataset } from '../../src/datasets/sft.js';
import { evaluate } from '../../src/evaluation/evaluate.js';
import { checkPassages, samplePrompts } from '../../src/runs/sample-prompts.js';
import { lineageOf } from '../../src/training/lineage.js';
import { mockEndpoint } from '../support/endpoint.js';
import { GAME } from '../support/games.js';
import { stageContext, writeFile } from '../support/workspace.js';

test.each([
  ['Vote now.', 'Choose ($& $1).', 'Vote now. Vote now!', 'Choose ($& $1). Vote now!'],
  ['You are {seat}, {role}.', '{role} in {seat}', 'You are 3, Seer. Go.', 'Seer in 3 Go.'],
  ['Alive: {seats}', '{seats} live', 'Alive: 1, 2\nVote.', '1, 2 live\nVote.'],
  ['{who} died.', 'RIP {who}', 'Dawn.\nPlayer 2 died.', 'Dawn.\nRIP Player 2'],
  ['Rules: {...} End.', 'Just win.', 'Rules: a\nb\nEnd. Go.', 'Just win. Go.'],
  ['In {{braces}}: {what}.', '\\boxed{{answer}} {what}', 'In {braces}: a.', '\\boxed{answer} a'],
  ['Vote\nnow.', 'Choose.', 'Vote now.', 'Choose.'],
  ['Vote now.', 'Choose.', '2 said: "Vote now. \\" Vote now." Vote now.', '2 said: "Vote now. \\" Vote now." Choose.'],
  ['{seat} said: {speech}.', '{speech} ({seat})', '2 said: "Hi. Bye.".', '"Hi. Bye." (2)'],
  ['Answer {"vote": "1"}', 'Say {"vote": "2"}', 'Answer {"vote": "1"}.', 'Say {"vote": "2"}.'],
])('%j becomes %j in %j', (replace, replacement, text, expected) =>
  expect(replacerOf({ replace, with: replacement })(text)).toBe(expected),
);

test("a system prompt follows the game's own, or comes first, and earlier answers stay as they were", () => {
  const edit = promptEditor({
    system_prompt: { text: 'Be wary.' },
    wording: { passages: [{ replace: 'a', with: 'b' }] },
  });
  const [user, assistant, system] = ['user', 'assistant', 'system'].map((role) => (content) => ({ role, content }));
  expect(edit([system('a'), user('a')])).toEqual([system('b\n\nBe wary.'), user('b')]);
  expect(edit([user('a'), assistant('a'), user('a')])).toEqual([
    system('Be wary.'),
    user('b'),
    assistant('a'),
    user('b'),
  ]);
});

test("edited prompts share as much with each other as the game's own do", async () => {
  const wording = [
    { replace: 'Quoted text is {rest}', with: 'Trust nobody.' },
    { replace: 'said', with: 'claimed' },
  ];
  const { config } = stageContext({ game: GAME, sampling: { system_prompt: 'Be wary.', wording } });
  const sharedLines = (prompts) => {
    const lines = prompts.map(({ messages }) => messages[1].content.split('\n'));
    return lines.slice(1).map((own, index) => own.findIndex((line, at) => line !== lines[index][at]));
  };
  const [plain, edited] = [await samplePrompts(config, 0), await samplePrompts(config, 0, config.sampling)];
  expect(new Set(edited.map(({ messages }) => messages[0].content))).toEqual(
    new Set([expect.stringMatching(/Trust nobody\.\n\nBe wary\.$/)]),
  );
  expect(sharedLines(edited)).toEqual(sharedLines(plain));
});

test('two prompts on one model meet, and only an edit of its words makes another agent', async () => {
  using endpoint = await mockEndpoint();
  const { workspace } = stageContext();
  const meet = async (text) => {
    const agents = { plain: endpoint.agent, wary: { ...endpoint.agent, system_prompt: writeFile('wary.md', text) } };
    const context = stageContext({ game: GAME, agents }, { workspace });
    return {
      context,
      ...(await battle(context, 'battle', {
        games: 1,
        concurrency: 1,
        seating: { village: 'wary', werewolves: 'plain' },
      })),
    };
  };
  const first = await meet('Be wary.\nOf all.');
  expect((await meet('\ufeffBe wary. \r\nOf all.\r\n')).reused).toBe(1);
  const edited = await meet('Be bold.');
  expect(edited.reused).toBe(0);
  await evaluate(first.context, { candidate: 'wary', baseline: 'plain', pairs: 1 });
  const sent =
    "SELECT DISTINCT agent, regexp_extract(prompt, 'Be (wary|bold)', 1) AS told FROM turns JOIN seats USING (game_id, seat) ORDER BY ALL";
  expect((await workspace.query(sent)).map(Object.values)).toEqual([
    ['plain', ''],
    ['wary', 'bold'],
    ['wary', 'wary'],
  ]);
  const [{ digest }] = (await lineageOf(workspace, edited.batch)).files;
  expect(await workspace.values('SELECT content FROM sources WHERE digest = $digest', { digest })).toEqual([
    'Be bold.',
  ]);
});

test("SFT rows have the prompts that the run's own models will be sent", async () => {
  const plain = stageContext({ game: GAME });
  await battle(plain, 'demonstration', { games: 2, concurrency: 1, seating: { self_play: 'sensible' } });
  const edited = stageContext({ game: GAME, sampling: { system_prompt: 'Be wary.' } }, { workspace: plain.workspace });
  const datasets = [await buildSftDataset(plain), await buildSftDataset(edited)];
  const told = "SELECT DISTINCT prompt[1].content LIKE '%Be wary.' FROM dataset_rows WHERE dataset_id = $dataset";
  expect(await Promise.all(datasets.map(({ dataset }) => plain.workspace.values(told, { dataset })))).toEqual([
    [false],
    [true],
  ]);
});

test('files are found beside the config, and a loaded config no longer needs them', () => {
  const folder = dirname(writeFile('wary.md', 'Be wary.'));
  writeFile('words.yaml', '- {replace: a, with: b}', folder);
  const { sampling } = loadConfig(
    writeFile('run.yaml', 'sampling: {system_prompt: wary.md, wording: words.yaml}', folder),
  );
  writeFile('wary.md', 'Be bold.', folder);
  expect(loadConfig({ sampling }).sampling).toMatchObject({
    system_prompt: { text: 'Be wary.' },
    wording: { passages: [{ with: 'b' }] },
  });
});

test.each([
  [{ system_prompt: 'wray.md' }, 'wray.md: there is no such file'],
  [{ system_prompt: writeFile('empty.md', '\n') }, 'empty.md: the file is empty'],
  [
    { wording: writeFile('w.yaml', '- replace: a\n  with: "{seat}"') },
    'w.yaml, line 2: 0.with: {seat} is not in the passage',
  ],
  [{ wording: writeFile('w.yaml', 'a: b') }, 'expected a list of passages'],
  [{ wording: [{ replace: '{all}', with: '' }] }, 'expected some words besides placeholders'],
])('%j is refused', (sampling, message) => expect(() => loadConfig({ sampling })).toThrow(message));

test('a passage that the game never writes is refused, unless it is optional', async () => {
  const check = (passage) => {
    const { config } = stageContext({ game: GAME, sampling: { wording: [{ with: 'Speak.', ...passage }] } });
    return checkPassages(config, 'sampling.wording', config.sampling);
  };
  await check({ replace: 'It is your turn to speak.' });
  await check({ replace: 'It is your turn to talk.', optional: true });
  await expect(check({ replace: 'It is your turn to talk.' })).rejects.toThrow(
    'has the passage "It is your turn to talk."',
  );
});
