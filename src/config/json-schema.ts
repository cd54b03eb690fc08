import { mapValues } from 'es-toolkit';
import { z } from 'zod';
import { BUILT_IN_GAMES } from './games.js';
import { configFields } from './schema.js';

type Schema = z.core.JSONSchema.BaseSchema;

const schemaOf = (type: z.ZodType): Schema => {
  const { $schema: _dialect, ...schema } = z.toJSONSchema(type, {
    io: 'input',
    unrepresentable: 'any',
    target: 'draft-7',
  });
  return schema;
};

/** Loading a config also takes a file's name, or one item, where the settings themselves have a list or an object. */
const SHORTHANDS: Record<string, Schema> = {
  pairs: { type: 'string' },
  tasks: { type: 'string' },
  players: { type: 'integer' },
  learners: { type: 'array', items: { type: 'string' } },
  records: { type: 'string' },
  mix: { type: 'string' },
  agents: { type: 'null' },
};

/** Keys are left out or empty far more often than the checked settings show, so none is required. */
function lenient(schema: Schema): Schema {
  const { required: _required, properties, anyOf } = schema;
  if (anyOf) return { ...schema, anyOf: anyOf.map((each) => lenient(each as Schema)) };
  if (!properties) return schema;
  const widen = (value: unknown, key: string): Schema => {
    const inner = lenient(value as Schema);
    return SHORTHANDS[key] && inner.type !== 'integer' ? { anyOf: [inner, SHORTHANDS[key]] } : inner;
  };
  return { ...schema, type: ['object', 'null'] as never, required: [], properties: mapValues(properties, widen) };
}

/** For editors, to complete and check a config as it is typed. Loading it checks more. */
export function configJsonSchema(): Schema {
  const games = BUILT_IN_GAMES.map(({ name, settings }): Schema => {
    const own = schemaOf(settings);
    return { ...own, properties: { ...own.properties, name: { const: name } } };
  });
  const ownGame: Schema = { type: 'object', required: ['module'] };
  const whole = schemaOf(configFields);
  const { properties, ...rest } = lenient(whole);
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    ...rest,
    properties: { ...properties, game: { anyOf: [...games.map(lenient), ownGame] } },
  };
}
