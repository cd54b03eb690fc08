import { pick, sumBy } from 'es-toolkit';
import { digest } from '../lib/digest.js';
import { withLock } from '../stage/context.js';
import { compact } from '../store/compaction.js';
import { AMONG_GAMES } from '../store/games.js';
import { type GameFilter, ownGames } from '../store/selection.js';
import { readingAhead, shardsOf } from '../store/shards.js';
import { storeSources } from '../store/sources.js';
import { costOfForks } from './chosen-forks.js';
import { learners } from './chosen-turns.js';
import { type LabelContext, ruleSetOf } from './context.js';

const THIS_SET = 'rule_set = $rule_set AND rule_set_version = $rule_set_version AND variant = $variant';

/** Labels the games that this version of the rule set has not seen. */
export async function extract(context: LabelContext, filter: GameFilter = {}) {
  const { workspace, report, signal, config } = context;
  const set = ruleSetOf(config);
  const rule_set = set.name;
  const games = await ownGames(context, filter);
  const agents = set.variant ? await learners(context) : [];
  const source = { rule_set, rule_set_version: set.version, variant: (await set.variant?.(context, agents)) ?? '' };

  await storeSources(workspace, `${rule_set}@${source.variant}`, set.sources ?? []);

  const newly_labelled = await withLock(context, `labels-${digest(source)}`, async (scratch) => {
    const labelled = new Set(await workspace.values(`SELECT game_id FROM labelled_games WHERE ${THIS_SET}`, source));
    const fresh = games.filter((id) => !labelled.has(id));
    const label = await set.labeller(context, fresh, agents);
    let done = 0;
    const shards = readingAhead(await shardsOf(workspace, fresh), async (shard) => ({
      some: shard.games,
      found: await label(shard),
    }));
    for await (const { some, found } of shards) {
      signal.throwIfAborted();
      report.progress('games', done, fresh.length);
      const labelled_games = some.map((game_id) => ({ game_id, ...source }));
      const labels = found.map(({ turn, rule }) => ({
        ...pick(turn, ['game_id', 'turn', 'seat', 'phase']),
        ...source,
        rule: rule.name,
        good: rule.good,
        reason: rule.reason,
      }));
      const part = { rows: { labels, labelled_games }, manifest: { ...source, games: some.length } };
      await workspace.publish('labels', digest(labelled_games), part, scratch);
      done += some.length;
    }
    return done;
  });

  await compact(workspace, 'labels');
  if (set.forks) report.cost(digest(source, games), await costOfForks(context, games, agents));

  const counts = await workspace.query<{ rule: string; count: number }>(
    `SELECT rule, count(*) AS count FROM labels WHERE ${THIS_SET} AND ${AMONG_GAMES} GROUP BY rule`,
    { ...source, games },
  );
  const rules = set.rules.map(({ name, good, reason }) => ({
    rule: name,
    good,
    count: counts.find(({ rule }) => rule === name)?.count ?? 0,
    reason,
  }));
  const total = (good: boolean): number => sumBy(rules, (row) => (row.good === good ? row.count : 0));
  report.note(`${total(true)} good and ${total(false)} bad labels on ${games.length} games, by the ${rule_set} rules.`);
  return { rule_set, variant: source.variant, games: games.length, newly_labelled, rules };
}
