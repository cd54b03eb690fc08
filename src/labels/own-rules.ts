import { parse } from 'node:path';
import { groupBy, uniqBy } from 'es-toolkit';
import { z } from 'zod';
import { digest } from '../lib/digest.js';
import { InputError, messageOf } from '../lib/errors.js';
import { method, validate } from '../lib/validate.js';
import { isPython, loadOwnModule } from '../runtime/own-module.js';
import { turnId } from '../store/games.js';
import { sourcesIn } from '../store/sources.js';
import { type RuleSet, type TurnRule, turnRules } from './rule-set.js';

/** The default export of a module of rules. */
export interface OwnRules {
  rules: TurnRule[];
  /** One of the game's rule sets, which labels the turns that none of these rules applies to. */
  extends?: string;
  /** Whether good speeches must pass verification. They must by default. */
  verified?: boolean;
}

export const namesModule = (rules: string): boolean => /[./]/.test(rules);

const rule = z.object({ name: z.string().min(1), good: z.boolean(), reason: z.string(), applies: method });

const shapeOf = (builtIn: string[]) =>
  z.strictObject({
    rules: z
      .array(rule)
      .min(1)
      .refine((rules) => uniqBy(rules, ({ name }) => name).length === rules.length, 'give each rule its own name'),
    extends: z.enum(builtIn).optional(),
    verified: z.boolean().optional(),
  });

/** A user's rules, as a set that is named after their file, with a variant for each edit. */
export function ownRuleSet(path: string, builtIn: Record<string, RuleSet>): RuleSet & { name: string } {
  const { name } = parse(path);
  if (isPython(path)) throw new InputError(`${path}: label rules are written in TypeScript or JavaScript`);
  if (Object.hasOwn(builtIn, name)) throw new InputError(`${path}: "${name}" is a built-in rule set: rename the file`);
  const { exported, revision, files } = loadOwnModule(path);
  const given = (Array.isArray(exported) ? { rules: exported } : exported) as OwnRules;
  validate(shapeOf(Object.keys(builtIn)), given, `${path}: its default export`);
  const own = turnRules(
    given.rules.map((rule) => guarded(rule, path)),
    { verified: given.verified ?? true },
  );
  const base = given.extends ? builtIn[given.extends] : undefined;
  const clash = base?.rules.find(({ name }) => own.rules.some((rule) => rule.name === name));
  if (clash) throw new InputError(`${path}: the ${given.extends} rules have a "${clash.name}" too: rename yours`);
  return {
    ...(base ? withFallback(own, base) : own),
    name,
    sources: sourcesIn('labels.rules', files),
    variant: async (context, agents) =>
      digest(revision, base?.version, await base?.variant?.(context, agents)).slice(0, 8),
  };
}

function guarded(rule: TurnRule, path: string): TurnRule {
  const applies: TurnRule['applies'] = (turn, game) => {
    try {
      const result: unknown = rule.applies(turn, game);
      // A promise is truthy, and would label every turn.
      if (result instanceof Promise) throw new Error('applies must not be async');
      return Boolean(result);
    } catch (error) {
      throw new InputError(`${path}: the rule ${rule.name} failed on the turn ${turnId(turn)}: ${messageOf(error)}`);
    }
  };
  return { ...rule, applies };
}

const withFallback = (own: RuleSet, base: RuleSet): RuleSet => ({
  ...own,
  rules: [...own.rules, ...base.rules],
  untrained: base.untrained,
  forks: base.forks,
  ownPart: own,
  async labeller(...given) {
    const [first, second] = [await own.labeller(...given), await base.labeller(...given)];
    return async (shard) => {
      const labels = await first(shard);
      const taken = groupBy(labels, ({ turn }) => turnId(turn));
      return [...labels, ...(await second(shard)).filter(({ turn }) => !taken[turnId(turn)])];
    };
  },
});
