import { isNode, Lexer, LineCounter, Parser, parseDocument } from 'yaml';
import { InputError, messageOf } from '../errors.js';
import { DEEPEST, readTextFile, tooDeep, unlessTooDeep } from './text-file.js';
import type { Path } from './validate.js';

/** Before it is parsed whole, which takes memory for every level. */
function refuseDeepSource(text: string, file: string): void {
  const parser = new Parser();
  for (const lexeme of new Lexer().lex(text)) {
    Array.from(parser.next(lexeme));
    if (parser.stack.length > DEEPEST) throw tooDeep(file);
  }
}

/** A user's YAML file, and the line on which any value in it stands. */
export function readYamlFile(file: string): { value: unknown; where(path: Path): string } {
  const text = readTextFile(file, 1).replace(/\r\n?/g, '\n');
  refuseDeepSource(text, file);
  const lineCounter = new LineCounter();
  const document = parseDocument(text, {
    lineCounter,
    merge: true,
    prettyErrors: false,
  });
  const at = (offset: number): string => `${file}, line ${lineCounter.linePos(offset).line}`;
  const [error] = document.errors;
  if (error) throw new InputError(`${at(error.pos[0])}: ${error.message}`);
  const where = (path: Path): string => {
    if (path.length === 0) return file;
    const node = document.getIn(path, true);
    return isNode(node) && node.range ? at(node.range[0]) : where(path.slice(0, -1));
  };
  let value: unknown;
  try {
    value = document.toJS();
  } catch (error) {
    throw new InputError(`${file}: ${messageOf(error)}`);
  }
  return { value: unlessTooDeep(value, file), where };
}
