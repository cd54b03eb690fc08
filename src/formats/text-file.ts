import { readFileSync, statSync } from 'node:fs';
import { hasCode, InputError, messageOf } from '../errors.js';

const MEGABYTE = 2 ** 20;
export const DEEPEST = 64;

export function readBytes(path: string, limitMegabytes: number): Buffer {
  try {
    if (statSync(path).size > limitMegabytes * MEGABYTE)
      throw new Error(`it is over the limit of ${limitMegabytes} MB`);
    return readFileSync(path);
  } catch (error) {
    throw new InputError(
      `${path}: ${hasCode(error, 'ENOENT') ? 'there is no such file' : `cannot be read: ${messageOf(error)}`}`,
    );
  }
}

/** A user's UTF-8 file, less any byte-order mark. */
export function readTextFile(path: string, limitMegabytes: number): string {
  const bytes = readBytes(path, limitMegabytes);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new InputError(`${path}: save this file as UTF-8`);
  }
}

export function parseJson(text: string, where: string): unknown {
  if (text.trim() === '') throw new InputError(`${where}: the file is empty`);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new InputError(`${where}: not valid JSON: ${messageOf(error).replace(/\s+/g, ' ')}`);
  }
  return unlessTooDeep(value, where);
}

export const tooDeep = (where: string): InputError =>
  new InputError(`${where}: it is nested deeper than the limit of ${DEEPEST} levels`);

export function unlessTooDeep(value: unknown, where: string): unknown {
  const within = (each: unknown): unknown[] => (each && typeof each === 'object' ? Object.values(each) : []);
  // A set, because YAML's aliases can name one value many times, or from inside itself.
  for (let [level, depth] = [[value], 0]; level.length > 0; level = [...new Set(level.flatMap(within))])
    if (depth++ > DEEPEST) throw tooDeep(where);
  return value;
}

/** The lines of a JSON Lines file that are not blank, each with its place for messages. */
export function filledLines(path: string, limitMegabytes: number): { text: string; where: string }[] {
  const content = readTextFile(path, limitMegabytes);
  if (/^\s*\[/.test(content)) throw new InputError(`${path}: expected one JSON object on each line, not an array`);
  return content
    .split(/\r\n?|\n/)
    .map((text, index) => ({ text, where: `${path}, line ${index + 1}` }))
    .filter(({ text }) => text.trim() !== '');
}
