// For DPO, a user's pair is one row, in whichever layout and type of file it comes.
import { join } from 'node:path';
import { stringify } from 'csv-stringify/sync';
import { describe, expect, test } from 'vitest';
import { adoptDataset } from '../../../src/datasets/adopt.js';
import { mixedRows } from '../../../src/datasets/foreign-rows.js';
import { readChatRows } from '../../../src/datasets/user-rows/chat-rows.js';
import { connect } from '../../../src/store/duckdb.js';
import { jsonLines, scratch, stageContext, writeFile } from '../../support/workspace.js';

const [system, user, assistant] = ['system', 'user', 'assistant'].map((role) => (content, more = {}) => ({
  role,
  content,
  ...more,
}));
const [human, gpt] = ['human', 'gpt'].map((from) => (value) => ({ from, value }));
const brief = (rows) =>
  rows.map(({ prompt, completion, rejected, label }) => [
    prompt.map(({ role, content }) => `${role[0]}:${content}`).join(' '),
    completion,
    rejected,
    label,
  ]);
const fileOf = (...rows) => writeFile('rows.jsonl', jsonLines(rows));
const read = (row) => readChatRows(fileOf(row), 'dpo');

const plain = { prompt: 'Q', chosen: 'A', rejected: 'B' };
const whole = { chosen: [user('Q'), assistant('A')], rejected: [user('Q'), assistant('B')] };

const WRITERS = {
  jsonl: fileOf,
  json: (row) => writeFile('rows.json', JSON.stringify([row], null, 2)),
  csv: (row) => writeFile('rows.csv', stringify([row], { header: true })),
  tsv: (row) => writeFile('rows.tsv', stringify([row], { header: true, delimiter: '\t' })),
  async parquet(row) {
    const [connection, path] = [await connect(), join(scratch(), 'rows.parquet')];
    await connection.run(`COPY (FROM read_json('${fileOf(row)}')) TO '${path}'`);
    connection.closeSync();
    return path;
  },
};

describe.each(Object.keys(WRITERS))('as %s', (type) => {
  test.each([
    [plain, 'u:Q'],
    [{ prompt: [system('S'), user('Q')], chosen: [assistant('A')], rejected: [assistant('B')] }, 's:S u:Q'],
    [whole, 'u:Q'],
    [{ ...whole, prompt: 'Q', messages: whole.chosen, score_chosen: 8 }, 'u:Q'],
    [{ instruction: 'Q', input: 'I', history: [['P', 'X']], chosen: 'A', rejected: 'B' }, 'u:P a:X u:Q\nI'],
    [{ conversations: [human('P'), gpt('X'), human('Q')], chosen: gpt('A'), rejected: gpt('B') }, 'u:P a:X u:Q'],
    [{ system: 'S', question: 'Q', chosen: 'A', rejected: 'B' }, 's:S u:Q'],
    [{ messages: whole.chosen, rejected_response: 'B' }, 'u:Q'],
    [
      { input: { messages: [user('Q')] }, preferred_output: [assistant('A')], non_preferred_output: [assistant('B')] },
      'u:Q',
    ],
    [
      {
        chosen: '\n\nHuman: P\n\nAssistant: X\n\nHuman: Q\n\nAssistant: A',
        rejected: '\n\nHuman: P\n\nAssistant: X\n\nHuman: Q\n\nAssistant: B',
      },
      'u:P a:X u:Q',
    ],
  ])('%j is one pair', async (row, prompt) =>
    expect(brief(await readChatRows(await WRITERS[type](row), 'dpo'))).toEqual([[prompt, 'A', 'B', null]]),
  );
});

test.each([
  ['The sky is green.', 'The sky is grey.', 'u:The sky is', ' green.', ' grey.'],
  ['天空是蓝色的。', '天空是绿色的。', 'u:天空是', '蓝色的。', '绿色的。'],
])('the prompt of %s and %s is the words that they begin with', async (chosen, rejected, ...expected) =>
  expect(brief(await read({ chosen, rejected, id: 'a-1' }))).toEqual([[...expected, null]]),
);

test("a game's answer in a CSV cell stays text", async () => {
  const row = { prompt: 'Q', chosen: '{"role": "seer"}', rejected: '{"from": 3}' };
  expect(brief(await readChatRows(WRITERS.csv(row), 'dpo'))).toEqual([['u:Q', row.chosen, row.rejected, null]]);
});

test('replies may differ in their reasoning alone', async () =>
  expect(await read({ ...plain, chosen: assistant('B', { reasoning_content: 'T' }) })).toMatchObject([
    { completion: '<think>\nT\n</think>\n\nB', rejected: 'B' },
  ]));

const [yes, no] = ['I say yes', 'I say no'];
test.each([
  [{ ...plain, rejected: 'A\n' }, 'rejected: its reply is the same as that of chosen'],
  [{ chosen: yes, rejected: yes }, 'rejected: its reply is the same as that of chosen'],
  [{ ...whole, rejected: [user('R'), assistant('B')] }, 'rejected: it must differ from chosen only in its last reply'],
  [{ prompt: 'Q', chosen: 'A' }, 'rejected: is missing; a pair needs two replies'],
  [{ prompt: 'Q', rejected: 'B' }, 'chosen: is missing'],
  [{ ...plain, chosen: ' ' }, 'chosen: is empty'],
  [{ ...whole, rejected: [user('Q'), assistant('')] }, "rejected: it does not end with an assistant's reply"],
  [{ chosen: 'Yes', rejected: 'No' }, 'prompt: is missing; give it, or begin both'],
  [{ problem: 'Is it so?', chosen: yes, rejected: no }, 'prompt: is missing; if problem holds it, rename'],
  [{ ...plain, label: false }, 'label: it contradicts the pair'],
  [{ ...plain, weight: 2 }, 'weight: rows cannot be weighted'],
  [
    { ...plain, prompt: [user('P'), assistant('X', { weight: 1 }), user('Q')] },
    'prompt.1.weight: DPO compares the last replies alone',
  ],
  [
    { prompt: 'Q', completion: 'A', label: true },
    'DPO needs a pair of replies, in chosen and rejected (found prompt, completion, label); rename the fields, or give labelled replies to KTO instead',
  ],
  [
    { messages: whole.chosen },
    'DPO needs a pair of replies, in chosen and rejected (found messages); rename the fields, or give single replies to SFT instead',
  ],
])('%j is refused', (row, message) => expect(read(row)).rejects.toThrow(`rows.jsonl, line 1: ${message}`));

test.each(['', null, undefined])('a prompt that is %j, where other rows have one, is not guessed', (prompt) =>
  expect(readChatRows(fileOf({ prompt, chosen: yes, rejected: no }, plain), 'dpo')).rejects.toThrow(
    'line 1: prompt: the file has this field, but not for this row',
  ),
);

const many = (rejected) => Array.from({ length: 10 }, (_, index) => ({ ...plain, prompt: `Q${index}`, rejected }));

test('pairs on one prompt fall on one side of the split', async () => {
  const rows = await mixedRows([fileOf(...many('B'), ...many('C'))], 'dpo', 0.3, 0);
  const heldOut = (reply) =>
    rows.filter(({ split, rejected }) => split === 'held_out' && rejected === reply).map(({ prompt }) => prompt);
  expect(heldOut('B')).toHaveLength(3);
  expect(heldOut('C')).toEqual(heldOut('B'));
});

test('a file of pairs is split by kto_dataset.held_out, and named after its rejected replies too', async () => {
  const context = stageContext({ kto_dataset: { held_out: 0.4 } });
  const adopted = await adoptDataset(context, 'dpo', fileOf(...many('B')));
  expect(adopted).toMatchObject({ objective: 'dpo', train_rows: 6, held_out_rows: 4 });
  expect((await adoptDataset(context, 'dpo', fileOf(...many('C')))).dataset).not.toBe(adopted.dataset);
});
