import { groupBy, mapValues, uniq } from 'es-toolkit';
import type { Count } from '../lib/intervals.js';
import { AMONG_GAMES, turnId } from '../store/games.js';
import { type Shard, shardsOf } from '../store/shards.js';
import type { Workspace } from '../store/workspace.js';
import type { TrialLabels } from './trial-labels.js';

const EXAMPLES = 3;

/** What else is known of a turn: true for good, false for bad, and null for nothing. */
const WITNESSES = ['other_set', 'wins', 'counterfactual', 'overrules'] as const;
type Witness = (typeof WITNESSES)[number];

type TurnFacts = Record<Witness, boolean | null> & { id: string; agent: string; role: string; response: string | null };

export interface RuleReport {
  rule: string;
  /** Null for the set as a whole. */
  good: boolean | null;
  turns: number;
  by_agent: Record<string, number>;
  by_role: Record<string, number>;
  examples: Pick<TurnFacts, 'id' | 'agent' | 'role' | 'response'>[];
  /** Of its turns on which each has a view, those on which it agrees. */
  agreement: Record<Witness, Count>;
}

export interface Trial {
  set: string;
  against: string;
  games: number;
  /** The turns that could have been labelled. */
  turns: number;
  /** The last is for the set as a whole. */
  rules: RuleReport[];
}

const FACTS = `
  SELECT game_id || '/' || turn AS id, agent, role, response[:200] AS response, 
         if(winner = 'draw' OR (winner = 'nobody' AND reward > min(reward) OVER (PARTITION BY game_id)), NULL, won) AS wins,
         counterfactual, if(label = 'omit', NULL, label = 'good') AS overrules
  FROM turns JOIN seats USING (game_id, seat) JOIN games USING (game_id) LEFT JOIN overrules USING (game_id, turn)
  LEFT JOIN (SELECT game_id, turn, bool_and(good) AS counterfactual FROM labels WHERE rule_set = 'counterfactual'
             GROUP BY ALL HAVING bool_and(good) = bool_or(good)) USING (game_id, turn)
  WHERE ${AMONG_GAMES} AND NOT fallback AND (len($agents) = 0 OR list_contains($agents, agent)) ORDER BY game_id, turn`;

/** How some labels fall on stored games, and how they agree with all else that is known. Nothing is stored. */
export async function tryLabels(
  workspace: Workspace,
  tried: TrialLabels,
  against: TrialLabels,
  { games, agents }: { games: string[]; agents: string[] },
): Promise<Trial> {
  const reports = tried.rules.map(({ name, good }) => emptyReport(name, good));
  const whole = emptyReport('all together', null);
  let turns = 0;
  for (const shard of await shardsOf(workspace, games)) {
    const [own, other] = [await byTurn(tried, shard), await byTurn(against, shard)];
    for (const stored of await shard.store.query<TurnFacts>(FACTS, { games: shard.games, agents })) {
      const [labels, facts] = [own[stored.id], { ...stored, other_set: other[stored.id]?.good ?? null }];
      if (labels || !tried.partial) turns++;
      if (!labels) continue;
      for (const report of reports) if (labels.rules.includes(report.rule)) tally(report, facts, report.good);
      tally(whole, facts, labels.good);
    }
  }
  return {
    set: tried.name,
    against: against.name,
    games: games.length,
    turns,
    rules: [...reports, { ...whole, examples: [] }],
  };
}

/** A turn that is called both good and bad is neither. */
async function byTurn(
  labels: TrialLabels,
  shard: Shard,
): Promise<Record<string, { rules: string[]; good: boolean | null }>> {
  return mapValues(groupBy(await labels.in(shard), turnId), (found) => {
    const [good = null, opposite] = uniq(found.map(({ good }) => good));
    return { rules: found.map(({ rule }) => rule), good: opposite === undefined ? good : null };
  });
}

const emptyReport = (rule: string, good: boolean | null): RuleReport => ({
  rule,
  good,
  turns: 0,
  by_agent: Object.create(null),
  by_role: Object.create(null),
  examples: [],
  agreement: { other_set: [0, 0], wins: [0, 0], counterfactual: [0, 0], overrules: [0, 0] },
});

function tally(report: RuleReport, facts: TurnFacts, good: boolean | null): void {
  const { id, agent, role, response } = facts;
  report.turns++;
  report.by_agent[agent] = (report.by_agent[agent] ?? 0) + 1;
  report.by_role[role] = (report.by_role[role] ?? 0) + 1;
  if (report.examples.length < EXAMPLES) report.examples.push({ id, agent, role, response });
  for (const witness of WITNESSES) {
    if (good === null || facts[witness] === null) continue;
    report.agreement[witness][0] += Number(facts[witness] === good);
    report.agreement[witness][1]++;
  }
}
