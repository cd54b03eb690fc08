// The fields of users' rows that change what a row means. Any other field is metadata.
import { isPlainObject, snakeCase } from 'es-toolkit';
import { InputError } from '../../lib/errors.js';

export type Fields = Record<string, unknown>;

/** Parquet and CSV give every row every column, so a field with nothing in it says nothing. */
export const isBlank = (value: unknown): boolean =>
  typeof value === 'string'
    ? /^\s*(\[\]|\{\})?\s*$/.test(value)
    : value === null || value === undefined || (typeof value === 'object' && Object.values(value).every(isBlank));

export const refusal = (where: string, field: string, problem: string): InputError =>
  new InputError(`${where}: ${field}: ${problem}`);

export const equalReplies = (where: string, chosen: string, rejected: string): InputError =>
  refusal(where, rejected, `its reply is the same as that of ${chosen}, so the pair teaches nothing; remove the row`);

export const shown = (value: unknown): string => JSON.stringify(value).slice(0, 60);

const TRUTH = new Map(Object.entries({ true: true, 1: true, '1.0': true, false: false, 0: false, '0.0': false }));

/** True or false, however a file spells it. */
export const truthOf = (value: unknown): boolean | undefined =>
  typeof value === 'object' ? undefined : TRUTH.get(String(value).trim().toLowerCase());

export const CONVERSATIONS = ['messages', 'conversations', 'conversation'];
export const QUESTIONS = ['instruction', 'prompt', 'query'];
export const ANSWERS = ['completion', 'output', 'response'];
export const CHOSEN = ['chosen', 'chosen_response', 'preferred_output'];
export const REJECTED = ['rejected', 'rejected_response', 'rejected_messages', 'non_preferred_output'];
export const SYSTEMS = ['system', 'system_prompt', 'system_message'];
export const LABELS = ['label', 'kto_tag'];
export const REASONINGS = ['reasoning_content', 'reasoning', 'thinking', 'thought', 'thoughts'];
export const WEIGHTS = ['weight', 'sample_weight', 'loss_weight', 'loss_scale', 'loss_mask', 'step_loss_mask'];
export const SWITCHES = ['loss', 'train', 'training', 'trainable', 'train_on', 'learn'];

/** Fields that hold whole messages, and those that hold a piece of one. */
export const WHOLE_TEXTS = [
  ...[CONVERSATIONS, ANSWERS, CHOSEN, REJECTED, SYSTEMS].flat(),
  'prompt',
  'history',
  'completions',
];
export const PARTIAL_TEXTS = ['instruction', 'query', 'input', 'context', ...REASONINGS, 'cot', 'complex_cot'];

const MEANINGFUL = new Set([
  ...[WHOLE_TEXTS, PARTIAL_TEXTS, LABELS, WEIGHTS, SWITCHES].flat(),
  ...['game_id', 'role', 'from', 'content', 'value'],
]);

const TOOLS = 'tools are not supported; remove the row, or write its calls and their results as text';
const media = (kind: string): RegExp =>
  new RegExp(`^((input|output|rejected)_)?(${kind})s?(_(url|path|file|name|bytes|data|base_64|list|\\d+)s?)?$`);

/** By the name of a field, a role or the type of a part. */
const UNSUPPORTED: [RegExp, string][] = [
  [media('image|img|picture|photo|pixel_value'), 'images are not supported; remove the row'],
  [media('audio'), 'audio is not supported; remove the row'],
  [media('video'), 'videos are not supported; remove the row'],
  [/^(tool|function)(s|_(calls?|call_id|use|results?|responses?))$|^available_tools$/, TOOLS],
  [/^(documents|attachments)$/, 'attached documents are not supported; put their text into a message'],
  [
    /^(chat_template(_kwargs)?|enable_thinking|reasoning_effort)$/,
    "a row cannot set the chat template's arguments; remove it, and set sampling.extra_body.chat_template_kwargs",
  ],
  [
    /^(input_ids|(completion|assistant)_masks?|segments|train(ing)?_details?)$/,
    'a reply is trained whole, from its text; remove this field, or the row',
  ],
];

export const whyUnsupported = (name: string): string | undefined =>
  /^(tool|function|observation|ipython)$/.test(name) ? TOOLS : whyFieldUnsupported(name);

const whyFieldUnsupported = (name: string): string | undefined =>
  UNSUPPORTED.find(([pattern]) => pattern.test(name))?.[1];

/** `Game Id`, `gameId` and `GAME_ID` are one name. */
export const fieldName = (key: string): string => (/^[a-z_]*$/.test(key) ? key : snakeCase(key));

export const isMeaningful = (name: string): boolean => MEANINGFUL.has(name) || whyFieldUnsupported(name) !== undefined;

/** The fields of a row, a message or a part that are not null. `path` leads to it, and ends with a dot. */
export function fieldsOf(value: unknown, where: string, path = ''): Fields {
  if (!isPlainObject(value)) {
    if (!path) throw new InputError(`${where}: expected a row to be one JSON object`);
    throw refusal(where, path.slice(0, -1), `expected an object (found ${shown(value ?? null)})`);
  }
  const fields = new Map<string, unknown>();
  for (const [key, field] of Object.entries(value)) {
    if (field === null || field === undefined) continue;
    const name = fieldName(key);
    const why = isBlank(field) ? undefined : whyFieldUnsupported(name);
    if (why) throw refusal(where, path + key, why);
    if (fields.has(name) && isMeaningful(name)) throw refusal(where, path + name, 'it is given twice; keep one');
    fields.set(name, field);
  }
  return Object.fromEntries(fields);
}

/** The first of some names that holds anything, or else the first that is there. */
export const firstOf = (fields: Fields, names: string[]): string | undefined =>
  names.find((name) => !isBlank(fields[name])) ?? names.find((name) => name in fields);
