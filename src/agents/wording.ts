import { escapeRegExp, uniq } from 'es-toolkit';
import { z } from 'zod';
import type { Message } from '../games/game.js';
import { validate } from '../lib/validate.js';
import { readYamlFile } from '../lib/yaml-file.js';
import type { OwnText } from '../settings/own-text.js';

/** `{name}` stands for some text within a line, and `{...}` for any number of lines. `{{name}}` is those very characters. */
const PLACEHOLDER = /(?<!\{)\{([A-Za-z_]\w*|\.\.\.)\}(?!\})/g;

const ESCAPE = /\{(\{(?:\w+|\.\.\.)\})\}/g;
const namesIn = (text: string): string[] => [...text.matchAll(PLACEHOLDER)].map(([, name]) => name as string);

const passage = z
  .strictObject({
    replace: z.string().trim().min(1, 'expected the words to replace'),
    with: z.string().overwrite((text) => text.replace(/\n+$/, '')),
    optional: z.boolean().default(false),
  })
  .superRefine(({ replace, with: replacement }, context) => {
    const fail = (key: string, message: string): void => context.addIssue({ code: 'custom', path: [key], message });
    const names = namesIn(replace);
    const unknown = namesIn(replacement).find((name) => !names.includes(name));
    if (unknown) fail('with', `{${unknown}} is not in the passage that it replaces. For braces, write {{${unknown}}}`);
    if (uniq(names).length < names.length) fail('replace', 'give each placeholder its own name');
    if (!replace.replace(PLACEHOLDER, '').trim()) fail('replace', 'expected some words besides placeholders');
  });
export type Passage = z.infer<typeof passage>;

const passages = z.array(passage, 'expected a list of passages, each with replace and with').min(1);

function read(file: string): { file: string; passages: Passage[] } {
  const { value, where } = readYamlFile(file);
  return { file, passages: validate(passages, value, where) };
}

export const wordingSettings = z.preprocess(
  (given) => (typeof given === 'string' ? read(given) : Array.isArray(given) ? { passages: given } : given),
  z.strictObject({ file: z.string().optional(), passages }, 'expected a file, or a list of passages'),
);

export interface PromptEdits {
  system_prompt?: OwnText;
  wording?: z.infer<typeof wordingSettings>;
}

/** The edits without the names of their files, which are no part of an identity. */
export const contentOf = ({ system_prompt, wording }: PromptEdits) => ({
  system_prompt: system_prompt?.text,
  wording: wording?.passages,
});

/** As `quote` writes a player's words. */
const QUOTED = /"[^"\\\n]*(?:\\.[^"\\\n]*)*"/.source;

function patternOf({ replace }: Passage): string {
  // A split on a group gives words and names in turn.
  const parts = replace.split(PLACEHOLDER);
  const patterns = parts.map((part, index) => {
    if (index % 2 === 0) return escapeRegExp(part.replace(ESCAPE, '$1')).replace(/\s+/g, '\\s+');
    const [isFirst, isLast] = [index === 1 && !parts[0], index === parts.length - 2 && !parts.at(-1)];
    // A quotation is taken whole, so that a player's words cannot end a passage.
    const unit = `(?:${QUOTED}|(?!${QUOTED})${part === '...' ? '[^]' : '.'})`;
    const start = part === '...' ? '^' : '(?<=^|\\n)';
    return `${isFirst ? start : ''}(${unit}+${isLast ? '' : '?'})`;
  });
  return patterns.join('');
}

/** Replaces a passage wherever it begins outside a quotation. */
export function replacerOf(passage: Passage): (text: string) => string {
  const [pattern, names] = [new RegExp(`(${patternOf(passage)})|${QUOTED}`, 'g'), namesIn(passage.replace)];
  const replacement = passage.with.split(PLACEHOLDER);
  const fill = (parts: string[]): string =>
    replacement
      .map((part, index) => (index % 2 === 0 ? part.replace(ESCAPE, '$1') : parts[names.indexOf(part)]))
      .join('');
  return (text) => text.replace(pattern, (whole, found, ...parts) => (found ? fill(parts) : whole));
}

/**
 * Turns a game's prompt into an agent's. Passages are replaced where they stand, and the system prompt follows the
 * game's own, so turns still share their prefixes.
 */
export function promptEditor({ system_prompt, wording }: PromptEdits): (messages: Message[]) => Message[] {
  const replacers = (wording?.passages ?? []).map(replacerOf);
  const reword = (message: Message): Message =>
    message.role === 'assistant'
      ? message
      : { ...message, content: replacers.reduce((text, replace) => replace(text), message.content) };
  return (messages) => {
    const reworded = replacers.length > 0 ? messages.map(reword) : messages;
    if (!system_prompt) return reworded;
    const [first, ...rest] = reworded;
    return first?.role === 'system'
      ? [{ role: 'system', content: `${first.content}\n\n${system_prompt.text}`.trimStart() }, ...rest]
      : [{ role: 'system', content: system_prompt.text }, ...reworded];
  };
}
