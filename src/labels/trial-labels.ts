import { InputError } from '../lib/errors.js';
import { AMONG_GAMES, turnId } from '../store/games.js';
import type { Shard } from '../store/shards.js';
import type { Workspace } from '../store/workspace.js';
import { type LabelContext, ruleSetOf } from './context.js';
import type { RuleName } from './rule-set.js';
import { FAULTS, OUTCOME } from './verdict.js';

/** Labels that cost nothing to get. */
export interface TrialLabels {
  name: string;
  rules: Pick<RuleName, 'name' | 'good'>[];
  /** Whether the turns that it was not asked about are left out of its shares. */
  partial: boolean;
  in(shard: Shard): Promise<{ game_id: string; turn: number; rule: string; good: boolean }[]>;
}

/** The labels of a rule set, worked out afresh. Counterfactual ones would call models, so those that are stored stand in. */
export async function labelsOfRules(context: LabelContext, rules: string, games: string[]): Promise<TrialLabels> {
  const config = { ...context.config, labels: { ...context.config.labels, rules } };
  const set = ruleSetOf(config);
  const label = await (set.forks ? set.ownPart : set)?.labeller({ ...context, config }, games, []);
  const forked = `SELECT DISTINCT game_id, turn, rule, good FROM labels WHERE rule_set = 'counterfactual' AND ${AMONG_GAMES}`;
  return {
    ...set,
    partial: false,
    async in(shard) {
      const fresh = ((await label?.(shard)) ?? []).map(({ turn: { game_id, turn }, rule }) => ({
        game_id,
        turn,
        rule: rule.name,
        good: rule.good,
      }));
      const taken = new Set(fresh.map(turnId));
      const stored = set.forks ? await shard.store.query<(typeof fresh)[number]>(forked, { games: shard.games }) : [];
      return [...fresh, ...stored.filter((each) => !taken.has(turnId(each)))];
    },
  };
}

/** A verifier's stored verdicts, as if accepting were a good rule and each fault a bad one. */
export async function labelsOfVerifier(
  workspace: Workspace,
  named: string | undefined,
  reject_on: string[],
): Promise<TrialLabels> {
  const known = await workspace.values('SELECT DISTINCT verifier FROM verdicts ORDER BY 1');
  const judges = known.filter((verifier) => verifier.startsWith('judge-'));
  const [verifier, another] = named ? known.filter((each) => each === named) : judges.length > 0 ? judges : known;
  if (!verifier || another)
    throw new InputError(
      known.length > 0
        ? `Give --judge one of the stored verifiers: ${known.join(', ')}`
        : 'No verdict is stored: run makto verify first',
    );
  const rules = [{ name: 'accepted', good: true }, ...FAULTS.map((name) => ({ name, good: false }))];
  const found = rules.map(
    ({ name, good }) => `SELECT game_id, turn, '${name}' AS rule, ${OUTCOME} = 'accepted' AS good FROM verdicts
      WHERE verifier = $verifier AND ${AMONG_GAMES} AND ${good ? `${OUTCOME} = 'accepted'` : name}`,
  );
  return {
    name: verifier,
    rules,
    partial: true,
    in: ({ games, store }) => store.query(found.join(' UNION ALL '), { games, verifier, reject_on }),
  };
}
