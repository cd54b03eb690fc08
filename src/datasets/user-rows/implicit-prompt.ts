// Pairs of plain texts with no prompt beside them, which both texts then begin with.
import { chunk, isPlainObject, takeWhile } from 'es-toolkit';
import { CHOSEN, equalReplies, type Fields, firstOf, isBlank, isMeaningful, REJECTED, refusal } from './row-fields.js';
import type { Columns } from './row-files.js';
import { PAIR_PROMPTS } from './row-layouts.js';

/** A turn of a transcript, as Anthropic's HH-RLHF writes it. */
const SPEAKER = /(?:^\s*|\r?\n\r?\n)(Human|Assistant): ?/;
/** Before a space, and after a character of the scripts that are written without spaces. */
const WORD_BOUNDARY = /(?=\s)|(?<=[\p{Script=Han}\u3001-\u30ff\uff01-\uff65])/u;

/** The same pair, in a layout that sets its prompt apart. Any other row is returned as it is. */
export function withExplicitPrompt(fields: Fields, where: string, columns: Columns): Fields {
  const [chosen = '', rejected = ''] = [CHOSEN, REJECTED].map((names) => firstOf(fields, names));
  const [better, worse] = [fields[chosen], fields[rejected]];
  if (typeof better !== 'string' || typeof worse !== 'string') return fields;
  if (PAIR_PROMPTS.some((name) => !isBlank(fields[name]))) return fields;
  if (better.trim() === worse.trim()) throw equalReplies(where, chosen, rejected);
  if (better.search(SPEAKER) === 0) return { ...fields, [chosen]: turnsIn(better), [rejected]: turnsIn(worse) };

  // Two answers often begin alike, and that start must not be taken for a prompt that is only blank or misnamed.
  const blank = PAIR_PROMPTS.find((name) => columns().has(name));
  if (blank) throw refusal(where, blank, 'the file has this field, but not for this row; give it, or remove the row');
  const other = Object.keys(fields).find((name) => !isMeaningful(name) && isProse(fields[name]));
  if (other)
    throw refusal(where, 'prompt', `is missing; if ${other} holds it, rename that field, and otherwise remove it`);

  const prompt = sharedStart(better, worse);
  if (!prompt.trim())
    throw refusal(where, 'prompt', `is missing; give it, or begin both ${chosen} and ${rejected} with it`);
  return { ...fields, prompt, [chosen]: better.slice(prompt.length), [rejected]: worse.slice(prompt.length) };
}

function turnsIn(transcript: string): Fields[] {
  const [before, ...parts] = transcript.split(SPEAKER);
  const turns = chunk(parts, 2).map(([role, content]) => ({ role, content }));
  return before ? [{ role: 'system', content: before }, ...turns] : turns;
}

const isProse = (value: unknown): boolean =>
  Array.isArray(value) ? value.some(isPlainObject) : typeof value === 'string' && WORD_BOUNDARY.test(value.trim());

/** Whole words only, so that no reply begins in the middle of one. */
function sharedStart(one: string, other: string): string {
  const words = other.split(WORD_BOUNDARY);
  return takeWhile(one.split(WORD_BOUNDARY), (word, index) => word === words[index]).join('');
}
