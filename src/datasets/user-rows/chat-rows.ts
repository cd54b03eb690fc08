import { statSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { isEqual } from 'es-toolkit';
import type { Message } from '../../games/game.js';
import { digest } from '../../lib/digest.js';
import { InputError } from '../../lib/errors.js';
import type { DatasetKind } from '../dataset.js';
import { type Fields, fieldsOf, isBlank, LABELS, refusal, SWITCHES, shown, truthOf, WEIGHTS } from './row-fields.js';
import { type Columns, columnsOf, readRowFile } from './row-files.js';
import { type Split, splitFiles } from './row-folder.js';
import { type Conversation, conversationsIn } from './row-layouts.js';
import { asMessage } from './row-messages.js';
import { pairIn } from './row-pairs.js';

const PROBLEMS_SHOWN = 20;

export interface ChatRow {
  /** Names the row by its content. */
  digest: string;
  /** Its game or else its content, so that a row which stands twice falls on one side of a split. */
  group_id: string;
  prompt: Message[];
  completion: string;
  /** For DPO, the worse reply. `completion` is then the better one. */
  rejected?: string;
  label: boolean | null;
  /** Its file and line. */
  where: string;
  /** Only a dataset's folder gives its rows a split. */
  split?: Split;
}

/**
 * A user's chat rows, from a file or a dataset's folder. Each reply that is to be trained on becomes a row, or for DPO
 * each pair does. A row that could not be trained as its file means it is refused. docs/rows.md lists the layouts and fields.
 */
export async function readChatRows(path: string, objective: DatasetKind): Promise<ChatRow[]> {
  const isFolder = statSync(path, { throwIfNoEntry: false })?.isDirectory();
  const files: { file: string; split?: Split }[] = isFolder ? await splitFiles(path) : [{ file: path }];
  const problems: string[] = [];
  const rows: ChatRow[] = [];
  for (const { file, split } of files) {
    const fileRows = await readRowFile(file);
    const columns = columnsOf(fileRows);
    for (const { read, where } of fileRows) {
      // A large file takes longer than a heartbeat may wait.
      await setImmediate();
      try {
        for (const row of rowsIn(read(), where, objective, columns)) rows.push(split ? { ...row, split } : row);
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        problems.push(error.message);
      }
    }
  }
  if (problems.length > PROBLEMS_SHOWN)
    problems.splice(PROBLEMS_SHOWN, Infinity, `and ${problems.length - PROBLEMS_SHOWN} more rows`);
  if (problems.length > 0) throw new InputError(problems.join('\n'));
  if (rows.length === 0) throw new InputError(`${path}: holds no rows`);
  if (isFolder && rows[0]?.split !== 'train') throw new InputError(`${path}: its train files hold no rows`);
  return rows;
}

function rowsIn(value: unknown, where: string, objective: DatasetKind, columns: Columns): ChatRow[] {
  const fields = fieldsOf(value, where);
  const conversations = objective === 'dpo' ? pairIn(fields, where, columns) : conversationsIn(fields, where);
  for (const conversation of conversations) requireExchange(conversation, where);
  refuseWeights(fields, where);
  const labels = labelsOf(fields, where, objective, conversations[1]);

  const sides = conversations.map((conversation, side) => {
    const [messages, label] = [conversation.messages.map(asMessage), labels[side] ?? null];
    const everyReply = conversation.answerLength === undefined && objective === 'sft';
    const usual = messages.flatMap(({ role }, index) =>
      index === messages.length - 1 || (everyReply && index > 0 && role === 'assistant') ? [index] : [],
    );
    const trained = trainedReplies(conversation, usual, where, objective);
    const content = digest(messages, label, everyReply, ...(isEqual(trained, usual) ? [] : [trained]));
    return { messages, label, trained, content };
  });
  if (objective === 'dpo') {
    const [chosen, rejected] = sides.map(({ messages }) => messages.at(-1)?.content) as [string, string];
    const prompt = sides[0]?.messages.slice(0, -1) ?? [];
    // Pairs on one prompt often share a reply too, so they stay on one side of the split.
    const group_id = gameOf(fields, where) || digest(prompt);
    const content = digest(prompt, chosen, rejected);
    return [{ digest: content, group_id, prompt, completion: chosen, rejected, label: null, where }];
  }
  // The two sides of a pair share a group, and so a side of the split.
  const group_id = gameOf(fields, where) || (sides[0]?.content as string);
  return sides.flatMap(({ messages, label, trained, content }) =>
    trained.map((index) => ({
      digest: content,
      group_id,
      prompt: messages.slice(0, index),
      completion: messages[index]?.content as string,
      label,
      where,
    })),
  );
}

function requireExchange({ messages }: Conversation, where: string): void {
  const last = messages.at(-1);
  const asked = messages.slice(0, -1).some(({ content }) => content.trim());
  if (!asked || last?.role !== 'assistant' || !last.content.trim())
    throw new InputError(`${where}: a row needs a prompt, and must end with an assistant's reply that is not empty`);
}

function gameOf({ game_id = '' }: Fields, where: string): string {
  if (typeof game_id === 'object')
    throw refusal(where, 'game_id', `expected text or a number (found ${shown(game_id)})`);
  return String(game_id);
}

/** Every row counts the same. */
function refuseWeights(fields: Fields, where: string): void {
  const { labels, mask } = fields;
  const unequal =
    [...WEIGHTS, 'weights'].find((name) => !isBlank(fields[name]) && truthOf(fields[name]) !== true) ??
    SWITCHES.find((name) => truthOf(fields[name]) === false);
  if (unequal)
    throw refusal(where, unequal, `rows cannot be weighted; remove it, or the row (found ${shown(fields[unequal])})`);
  // NeMo masks the user's turns, as every trainer does. Labels that are words are only tags.
  const masks = !isBlank(mask) && !/^user$/i.test(shown(mask).slice(1, -1));
  if (masks || (Array.isArray(labels) && labels.some((label) => ['number', 'boolean'].includes(typeof label))))
    throw refusal(where, masks ? 'mask' : 'labels', 'it is not supported; give each message a weight of 0 or 1');
}

/** A label for each conversation. `rejected` is the second of a pair. */
function labelsOf(fields: Fields, where: string, objective: DatasetKind, rejected?: Conversation): (boolean | null)[] {
  const given = LABELS.filter((name) => !isBlank(fields[name]));
  const bad = given.find((name) => truthOf(fields[name]) === false);
  if (objective === 'sft') {
    if (rejected)
      throw refusal(where, rejected.field, 'SFT cannot learn from a rejected reply; give these rows to KTO instead');
    if (bad) throw refusal(where, bad, 'SFT would imitate this bad row; leave it out');
    return [null];
  }
  if (rejected) {
    if (bad) throw refusal(where, bad, `it contradicts the pair, in which only ${rejected.field} is bad; remove it`);
    return [true, false];
  }
  const labels = given.map((name) => {
    const label = typeof fields[name] === 'string' ? undefined : truthOf(fields[name]);
    if (label === undefined)
      throw refusal(where, name, `expected true or false, without quotes (found ${shown(fields[name])})`);
    return label;
  });
  if (labels.length === 0) throw refusal(where, 'label', 'is missing');
  if (new Set(labels).size > 1) throw refusal(where, 'kto_tag', 'it contradicts label; keep one');
  return labels;
}

/** The places of the replies to train on: the `usual` ones and all in the answer, unless a message's flag says otherwise. */
function trainedReplies(conversation: Conversation, usual: number[], where: string, objective: DatasetKind): number[] {
  const { messages, field, answerLength = 0 } = conversation;
  const last = messages.length - 1;
  const trained = messages.flatMap(({ role, flag }, index) =>
    role === 'assistant' && (flag?.trained ?? (usual.includes(index) || index > last - answerLength)) ? [index] : [],
  );
  const [first] = trained;
  const blamed = messages[first ?? last]?.flag?.field ?? field;
  if (first === undefined) throw refusal(where, blamed, 'it leaves no reply to train on; remove the row');
  if (first === 0) throw refusal(where, blamed, 'a reply with no prompt before it cannot be trained on');
  if (objective === 'kto' && first !== last)
    throw refusal(where, blamed, "KTO's label is for the last reply alone; give an earlier reply a row of its own");
  if (objective === 'dpo' && first !== last)
    throw refusal(where, blamed, 'DPO compares the last replies alone; make an earlier reply part of the prompt');
  return trained;
}
