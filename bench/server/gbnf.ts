// Given a JSON schema, llama.cpp lets a model indent, which costs it tokens and changes what the model says.
import type { JsonSchema } from '../../src/games/game.js';

interface Field {
  enum?: string[];
  maxLength?: number;
}

const literal = (text: string): string => JSON.stringify(text);

function ruleFor({ enum: values, maxLength }: Field): string {
  if (values) return `(${values.map((value) => literal(JSON.stringify(value))).join(' | ')})`;
  return `"\\"" character{0,${maxLength ?? ''}} "\\""`;
}

/** A Werewolf answer's schema in llama.cpp's grammar language, laid out as makto's server lays it out. */
export function gbnfOf(schema: JsonSchema): string {
  const fields = Object.entries(schema.properties as Record<string, Field>).map(
    ([key, field]) => `${literal(`${JSON.stringify(key)}: `)} ${ruleFor(field)}`,
  );
  return [
    `root ::= "{" ${fields.join(' ", " ')} "}"`,
    String.raw`character ::= [^"\\\x00-\x1F\x7F] | "\\" ["\\bfnrt]`,
  ].join('\n');
}
