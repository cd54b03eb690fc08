import { difference } from 'es-toolkit';
import { mostlyFallbacksAmong } from '../../arena/fallbacks.js';
import { SCORE } from '../../evaluation/measures.js';
import { digest } from '../../lib/digest.js';
import { type CountWithGaps, estimateWithGaps } from '../../lib/intervals.js';
import { AMONG_GAMES } from '../../store/games.js';
import type { Workspace } from '../../store/workspace.js';
import type { Metrics } from './diagnoses.js';
import { type OnlineContext, policyVersionFor, TRAINED_CALLS } from './rollouts.js';
import type { Learner } from './session.js';

type Split = 'training' | 'validation';

const partOf = ({ model }: Learner, update: number, split: Split): string => digest(model, update, split);

export const storedMetrics = (
  workspace: Workspace,
  learner: Learner,
  update: number,
  split: Split,
): Metrics | undefined => workspace.manifest<{ metrics: Metrics }>('updates', partOf(learner, update, split))?.metrics;

/** Measures one update of one learner, unless that was done before, for the `updates` view and for TensorBoard. */
export async function storeMetrics(
  { workspace, tensorBoard, report }: OnlineContext,
  learner: Learner,
  update: number,
  split: Split,
  measure: () => Promise<Partial<Record<string, number | null>>>,
): Promise<Metrics> {
  const { model } = learner;
  const stored = await workspace.ensure('updates', partOf(learner, update, split), async (draft) => {
    const known = Object.entries(await measure()).filter((entry): entry is [string, number] =>
      Number.isFinite(entry[1]),
    );
    const rows = known.map(([metric, value]) => ({ model, update, metric, value }));
    await draft.append('updates', rows);
    const metrics = Object.fromEntries(known);
    tensorBoard.log(model, update, metrics);
    return { model, update, split, metrics };
  });
  report.metrics('grpo', model, update, stored.metrics);
  return stored.metrics;
}

/** The metrics of an update's episodes, named as in TRL and, for each task, as in Explorer. */
export async function rolloutMetrics({ workspace, session }: OnlineContext, { model }: Learner, update: number) {
  const parameters = { model, update, policyVersion: policyVersionFor(session, update) };
  const own = 'own AS (FROM episodes WHERE model = $model AND update = $update)';
  const [overall] = await workspace.query<Metrics>(
    `WITH ${own} FROM
       (SELECT avg(reward) AS reward, avg(${SCORE}) AS win_rate FROM own JOIN games USING (game_id)),
       (SELECT avg(sd) AS reward_std, avg(flat::INT) AS frac_reward_zero_std
        FROM (SELECT stddev_samp(reward) AS sd, min(reward) = max(reward) AS flat FROM own GROUP BY task_id)),
       (SELECT avg((fallback_reason IS NOT DISTINCT FROM 'unusable')::INT) AS fallback_rate
        FROM own JOIN seats USING (game_id, side) JOIN turns USING (game_id, seat)),
       (SELECT avg(len(logprobs)) AS "completions/mean_length", avg(cut_short::INT) AS "completions/clipped_ratio",
               count(DISTINCT game_id) FILTER (trained) AS trained_episodes FROM ${TRAINED_CALLS})`,
    parameters,
  );
  const tasks = await workspace.query<{ name: string; mean: number; min: number; max: number }>(
    `WITH ${own} SELECT 'traj/' || board || '/' || replace(metric, '/', '_') AS name, avg(value) AS mean, min(value) AS min, max(value) AS max
     FROM (SELECT game_id, metric, value FROM game_metrics SEMI JOIN own USING (game_id) UNION ALL SELECT game_id, 'reward', reward FROM own)
     JOIN games USING (game_id) GROUP BY ALL`,
    parameters,
  );
  const sides = session.settings.self_play
    ? await workspace.query<{ side: string; reward: number }>(
        `WITH ${own} SELECT side, avg(reward) AS reward FROM own GROUP BY side`,
        parameters,
      )
    : [];
  const bySide = sides.map(({ side, reward }) => [`reward/${side}`, reward]);
  const byTask = tasks.flatMap(({ name, ...values }) =>
    Object.entries(values).map(([kind, value]) => [`${name}_${kind}`, value]),
  );
  return {
    ...overall,
    staleness: update - 1 - parameters.policyVersion,
    ...Object.fromEntries([...bySide, ...byTask]),
  };
}

/** With one rollout of each task, Explorer's pass@k is the share of tasks with a win. */
export async function validationMetrics(workspace: Workspace, { model }: Learner, finished: string[], failed: number) {
  const games = difference(finished, [...(await mostlyFallbacksAmong(workspace, finished))]);
  const gaps = failed + finished.length - games.length;
  const teams = `teams AS (SELECT game_id, board, avg(reward) AS reward, any_value(${SCORE}) AS score
                           FROM seats JOIN games USING (game_id) WHERE ${AMONG_GAMES} AND agent = $model GROUP BY ALL)`;
  const means = await workspace.query<{ name: string; value: number }>(
    `WITH ${teams}, reported AS (FROM game_metrics JOIN teams USING (game_id))
     SELECT 'val/' || name AS name, avg(value) AS value FROM (
       SELECT 'reward' AS name, reward AS value FROM teams
       UNION ALL SELECT 'test_score/' || board, least(greatest(reward, 0), 1) FROM teams
       UNION ALL SELECT 'test_score/pass@k/' || board, (score = 1)::INT FROM teams
       UNION ALL SELECT board || '/' || metric, value FROM reported
       UNION ALL SELECT 'all/' || metric, value FROM reported) GROUP BY ALL`,
    { games, model },
  );
  const scores = await workspace.values<number>(`WITH ${teams} SELECT score FROM teams`, { games, model });
  const { value, value_low, value_high } = estimateWithGaps([
    ...scores.map((score): CountWithGaps => [score, 1, 0]),
    ...Array(gaps).fill([0, 0, 1]),
  ]);
  return {
    'val/no_result': gaps,
    'val/win_rate': value,
    'val/win_rate_low': value_low,
    'val/win_rate_high': value_high,
    ...Object.fromEntries(means.map(({ name, value }) => [name, value])),
  };
}
