// The ways in which a row lays out its conversation, or the two conversations of a preference pair.
import { isEqual, isPlainObject } from 'es-toolkit';
import { z } from 'zod';
import type { Message } from '../../games/game.js';
import { InputError } from '../../lib/errors.js';
import { parseJson } from '../../lib/text-file.js';
import { validate } from '../../lib/validate.js';
import {
  ANSWERS,
  CHOSEN,
  CONVERSATIONS,
  type Fields,
  fieldsOf,
  firstOf,
  isBlank,
  PARTIAL_TEXTS,
  QUESTIONS,
  REASONINGS,
  REJECTED,
  refusal,
  SYSTEMS,
  truthOf,
  WHOLE_TEXTS,
} from './row-fields.js';
import { asMessage, contentIn, messagesIn, type RowMessage, textIn } from './row-messages.js';

export interface Conversation {
  messages: RowMessage[];
  /** The field that holds its last reply. */
  field: string;
  /** How many of its last messages the file sets apart as the answer. Missing where it sets none apart. */
  answerLength?: number;
}

/** One conversation, or the chosen one and the rejected one. */
export type Conversations = [Conversation] | [Conversation, Conversation];

/** The fields that may hold the prompt of a pair. */
export const PAIR_PROMPTS = [...CONVERSATIONS, ...QUESTIONS, 'question', 'input'];

export const hasLayout = (names: string[]): boolean =>
  names.some((name) => CONVERSATIONS.includes(name) || REJECTED.includes(name)) ||
  (names.some((name) => QUESTIONS.includes(name)) && names.some((name) => ANSWERS.includes(name)));

const said = (role: Message['role'], content: string): RowMessage[] => (content ? [{ role, content }] : []);
const history = z.object({ history: z.array(z.tuple([z.string(), z.string()])) });

export function conversationsIn(fields: Fields, where: string): Conversations {
  const row = new Row(fields, where);
  const rejected = REJECTED.find((name) => !isBlank(fields[name]) && typeof fields[name] !== 'boolean');
  const conversations: Conversations = rejected ? row.pair(rejected) : [row.single()];
  const system = row.system();
  for (const { messages } of conversations)
    if (messages[0]?.role !== 'system') messages.unshift(...said('system', system));
  row.refuseUnread(conversations);
  return conversations;
}

/** Remembers which fields were read, so that no text in another goes unnoticed. */
class Row {
  readonly #read = new Set<string>();

  constructor(
    private readonly fields: Fields,
    private readonly where: string,
  ) {}

  single(): Conversation {
    const name = firstOf(this.fields, [...CONVERSATIONS.filter((each) => this.#isList(each)), ...QUESTIONS]);
    if (!name) {
      const found = Object.keys(this.fields).join(', ').slice(0, 200);
      throw new InputError(
        `${this.where}: expected prompt and completion, messages, conversations, or instruction and output (found ${found})`,
      );
    }
    const prompt = this.#prompt(name);
    if (CONVERSATIONS.includes(name)) return { messages: prompt, field: name };
    const usual = { instruction: 'output', query: 'response' }[name] ?? 'completion';
    const field = firstOf(this.fields, [usual, ...ANSWERS]) ?? usual;
    const answered = this.#answered(prompt, field);
    // The replies in Alpaca's history are trained on too.
    return name === 'prompt' ? answered : { messages: answered.messages, field };
  }

  pair(rejected: string): [Conversation, Conversation] {
    const chosen = firstOf(this.fields, CHOSEN);
    let pair: [Conversation, Conversation];
    if (chosen) {
      const names = PAIR_PROMPTS.filter((each) => this.#isList(each));
      const name = firstOf(this.fields, names);
      const prompt = name && !this.#isWhole(chosen) ? this.#prompt(name) : [];
      pair = [this.#side(prompt, chosen), this.#side(prompt, rejected)];
    } else {
      // ms-swift sets a rejected reply beside an ordinary row.
      const good = this.single();
      if (good.messages.at(-1)?.role !== 'assistant') throw refusal(this.where, 'chosen', 'is missing');
      pair = [good, this.#side(good.messages.slice(0, -1), rejected)];
    }
    const [one, other] = pair.map(({ messages }) => messages.slice(0, -1).map(asMessage));
    if (one?.length === 0)
      throw refusal(this.where, 'prompt', `is missing; give it, or give ${chosen} and ${rejected} as conversations`);
    if (!isEqual(one, other))
      throw refusal(this.where, rejected, `it must differ from ${pair[0].field} only in its last reply`);
    return pair;
  }

  /** It is left unread, so that it is compared with a conversation's own system message. */
  system(): string {
    const name = SYSTEMS.find((each) => this.fields[each]);
    return name ? contentIn(this.fields[name], this.where, name).text : '';
  }

  /** Datasets often repeat a row's text in further columns. Any other text would be lost. */
  refuseUnread(conversations: Conversations): void {
    const messages = conversations.flatMap((each) => each.messages);
    const texts = messages.flatMap((each) => [each.content.trim(), asMessage(each).content.trim()]);
    const rendersAll = (text: string): boolean => messages.every(({ content }) => text.includes(content.trim()));
    for (const name of [...WHOLE_TEXTS, ...PARTIAL_TEXTS]) {
      const value = this.fields[name];
      if (this.#read.has(name) || isBlank(value) || typeof value === 'boolean') continue;
      const isReasoning = REASONINGS.includes(name) || name.endsWith('cot');
      // A number names a conversation, and a switch says whether its replies reason.
      if (name === 'conversation' && !this.#isList(name)) continue;
      if (isReasoning && (value === 'on' || value === 'off' || truthOf(value) !== undefined)) continue;
      const isThere = (text: string): boolean =>
        PARTIAL_TEXTS.includes(name)
          ? texts.some((each) => each.includes(text))
          : texts.includes(text) || (name === 'prompt' && rendersAll(text));
      if (this.#textsOf(name).every((text) => !text.trim() || isThere(text.trim()))) continue;
      const remedy = isReasoning ? 'Begin the reply with it, in <think>…</think>' : 'Move it there';
      const read = [...this.#read].join(' and ');
      throw refusal(
        this.where,
        name,
        `its text is not in ${read}, from which the row is read. ${remedy}, or remove the field`,
      );
    }
  }

  #textsOf(name: string): string[] {
    const value = this.fields[name];
    if (SYSTEMS.includes(name)) return [contentIn(value, this.where, name).text];
    const items = this.#isList(name) && CONVERSATIONS.includes(name) ? this.#list(name) : value;
    return [items].flat(2).flatMap((item) => {
      if (!isPlainObject(item)) return [String(item ?? '')];
      if (!('role' in item || 'from' in item))
        return [typeof item.text === 'string' ? item.text : JSON.stringify(item)];
      return messagesIn([item], this.where, name).map((message) => asMessage(message).content);
    });
  }

  #prompt(name: string): RowMessage[] {
    const { fields, where } = this;
    this.#read.add(name);
    const value = fields[name];
    if (CONVERSATIONS.includes(name)) return messagesIn(this.#list(name), where, name);
    // OpenAI's preference pairs.
    if (name === 'input' && isPlainObject(value))
      return messagesIn(fieldsOf(value, where, 'input.').messages, where, 'input.messages');
    if (name === 'prompt') return messagesIn(value, where, name, 'user');

    const input = name !== 'input' && fields.input !== undefined ? textIn(fields.input, where, 'input') : '';
    const earlier = isBlank(fields.history) ? [] : validate(history, { history: this.#list('history') }, where).history;
    for (const other of ['input', 'history']) if (other in fields) this.#read.add(other);
    return [
      ...earlier.flatMap(([question, reply]) => [...said('user', question), ...said('assistant', reply)]),
      ...said('user', [textIn(value, where, name), input].filter(Boolean).join('\n')),
    ];
  }

  #answered(prompt: RowMessage[], field: string): Conversation {
    this.#read.add(field);
    const answer = messagesIn(this.fields[field], this.where, field, 'assistant');
    if (prompt.at(-1)?.role === 'assistant' && answer[0]?.role === 'assistant')
      throw refusal(this.where, field, 'the prompt ends with the start of this reply; move that into the reply');
    return { messages: [...prompt, ...answer], field, answerLength: answer.length };
  }

  /** A side of a pair is an answer to the prompt, or a whole conversation with the prompt in it. */
  #side(prompt: RowMessage[], field: string): Conversation {
    return this.#isWhole(field) ? { ...this.#answered([], field), answerLength: 1 } : this.#answered(prompt, field);
  }

  #isWhole(field: string): boolean {
    const [first] = messagesIn(this.fields[field], this.where, field, 'assistant');
    return first !== undefined && first.role !== 'assistant';
  }

  /** Only `conversation` is also a usual name for something else. */
  #isList(name: string): boolean {
    const value = this.fields[name];
    return name !== 'conversation' || Array.isArray(value) || (typeof value === 'string' && /^\s*\[/.test(value));
  }

  /** A table's cell holds a list as JSON. */
  #list(name: string): unknown {
    const value = this.fields[name];
    return typeof value === 'string' && /^\s*\[/.test(value) ? parseJson(value, `${this.where}: ${name}`) : value;
  }
}
