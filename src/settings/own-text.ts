import { existsSync } from 'node:fs';
import { z } from 'zod';
import { InputError } from '../lib/errors.js';
import { readTextFile } from '../lib/text-file.js';
import { type Source, sourcesIn } from '../store/sources.js';

/** `./wary`, `wary.md` and `prompts/wary.txt` name files. Any other string is the text itself. */
export const namesFile = (given: string): boolean => /^([.~]*\/.*|\S+\.\w{1,8}|.*\.(md|txt))$/i.test(given);

/** A run's config goes to each of its stages through Temporal, which limits its size. */
const MOST_MEGABYTES = 0.1;

const tidy = (text: string): string => text.replace(/[ \t]*(\r\n?|\n)/g, '\n').trim();

function read(file: string): { file: string; text: string } {
  if (!existsSync(file))
    throw new InputError(`${file}: there is no such file. If this is the text itself, write it as {text: ...}`);
  const text = tidy(readTextFile(file, MOST_MEGABYTES));
  if (!text) throw new InputError(`${file}: the file is empty`);
  return { file, text };
}

/** A text of the user's, from a file or from the config. A run keeps the text, so a later edit does not change it. */
export const ownText = z.preprocess(
  (given) => (typeof given !== 'string' ? given : namesFile(given) ? read(given) : { text: given }),
  z.strictObject(
    { file: z.string().optional(), text: z.string().overwrite(tidy).min(1, 'expected some text') },
    'expected a file, or the text itself',
  ),
);
export type OwnText = z.infer<typeof ownText>;

export const textSource = (setting: string, own: OwnText | undefined): Source[] =>
  sourcesIn(setting, own ? [{ file: own.file, content: own.text }] : []);
