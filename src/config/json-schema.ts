import { isPlainObject, mapValues, uniq } from 'es-toolkit';
import { set } from 'es-toolkit/compat';
import { z } from 'zod';
import { environmentSettings } from '../environments/settings.js';
import { ruleSetsOf } from '../labels/context.js';
import { BUILT_IN_PLUGINS } from './plugins.js';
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

/** Loading a config also takes a file's name, or one item, for these lists and objects. */
const SHORTHANDS: Record<string, Schema> = {
  ...Object.fromEntries(
    BUILT_IN_PLUGINS.flatMap(({ settingFiles = {} }) =>
      Object.keys(settingFiles).map((key) => [key, { type: 'string' }]),
    ),
  ),
  learners: { type: 'array', items: { type: 'string' } },
  records: { type: 'string' },
  mix: { type: 'string' },
  agents: { type: 'null' },
  system_prompt: { type: 'string' },
  rubric: { type: 'string' },
  consent: { type: 'string' },
  wording: { type: ['string', 'array'] as never },
};

/** Keys are left out or empty far more often than the checked settings show, so none is required. */
function lenient(schema: Schema): Schema {
  const { required: _required, properties, anyOf, oneOf, additionalProperties } = schema;
  if (oneOf) return { anyOf: oneOf.map((each) => lenient(each as Schema)) };
  if (isPlainObject(additionalProperties) && !properties)
    return { ...schema, additionalProperties: lenient(additionalProperties) };
  if (anyOf) return { ...schema, anyOf: anyOf.map((each) => lenient(each as Schema)) };
  if (!properties) return schema;
  const widen = (value: unknown, key: string): Schema => {
    const inner = lenient(value as Schema);
    return SHORTHANDS[key] ? { anyOf: [inner, SHORTHANDS[key]] } : inner;
  };
  return { ...schema, type: ['object', 'null'] as never, required: [], properties: mapValues(properties, widen) };
}

/** For editors, to complete and check a config as it is typed. Loading it checks more. */
export function configJsonSchema(): Schema {
  const games = BUILT_IN_PLUGINS.map(({ game: { name, settings } }): Schema => {
    const own = schemaOf(settings);
    return { ...own, properties: { ...own.properties, name: { const: name } } };
  });
  const ownGame: Schema = { type: 'object', required: ['module'] };
  const environments = ['textarena', 'gem'].map(
    (key): Schema => ({ ...schemaOf(environmentSettings), required: [key] }),
  );
  const whole = schemaOf(configFields);
  const { properties = {}, ...rest } = lenient(whole);
  // An own game may have others.
  const examples = uniq(BUILT_IN_PLUGINS.flatMap((plugin) => Object.keys(ruleSetsOf(plugin))));
  set(properties, 'labels.properties.rules', { type: 'string', examples });
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    ...rest,
    properties: { ...properties, game: { anyOf: [...games.map(lenient), ownGame, ...environments] } },
  };
}
