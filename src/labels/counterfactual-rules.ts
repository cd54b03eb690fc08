import { omit } from 'es-toolkit';
import { digest } from '../lib/digest.js';
import { withLock } from '../stage/context.js';
import { readShard } from '../store/games.js';
import { FORK_VERSION, rolloutAgent, settledForks } from './chosen-forks.js';
import { playMissingForks } from './missing-forks.js';
import type { RuleName, RuleSet } from './rule-set.js';

const BETTER: RuleName = {
  name: 'beats_alternatives',
  good: true,
  reason: 'Played on many times, this answer won more often than other answers to the turn, beyond noise.',
};
const WORSE: RuleName = {
  name: 'loses_to_alternatives',
  good: false,
  reason: 'Played on many times, this answer won less often than other answers to the turn, beyond noise.',
};

/** Labels a turn by comparing rollouts after its answer with rollouts after other answers. */
export const counterfactualRules: RuleSet = {
  version: FORK_VERSION,
  rules: [BETTER, WORSE],
  untrained: [],
  verified: true,
  forks: true,
  async variant(context, agents) {
    const { labels, seed, plugin } = context.config;
    const { fingerprint } = (await rolloutAgent(context)) ?? {};
    return digest(omit(labels.counterfactual, ['concurrency']), fingerprint, seed, agents, plugin.revision).slice(0, 8);
  },

  async labeller(context, gameIds, agents) {
    const standIn = await rolloutAgent(context);
    // Variants that fork more or fewer turns share their forks.
    const { alternatives, rollouts } = context.config.labels.counterfactual;
    const shared = `forks-${digest(alternatives, rollouts, standIn?.fingerprint, context.config.seed)}`;
    await withLock(context, shared, () => playMissingForks(context, gameIds, agents, standIn));
    return async (shard) =>
      (await settledForks(context, await readShard(shard), agents)).map(({ turn, result }) => ({
        turn,
        rule: result === 'better' ? BETTER : WORSE,
      }));
  },
};
