import { maxBy, mean, minBy } from 'es-toolkit';
import { type SettledFork, settledForks } from '../labels/chosen-forks.js';
import { NO_VERIFIER } from '../labels/verdict.js';
import { digest } from '../lib/digest.js';
import { readShard, turnId } from '../store/games.js';
import type { GameFilter } from '../store/selection.js';
import { type Shard, shardsOf } from '../store/shards.js';
import type { Dataset } from './dataset.js';
import { goodTurnsIn, readCandidates } from './kto-candidates.js';
import { type EarlierStages, labelledTurns, reportDataset, withoutResampling } from './labelled-turns.js';
import type { DatasetContext } from './settings.js';
import { type TurnRow, writeTurnRows } from './turn-rows.js';

/** Raised whenever the same forks and settings would give other rows. */
const VERSION = 1;

/** Each settled fork gives one pair: the answer that was played, and the other one that did most unlike it. */
export async function buildDpoDataset(
  context: DatasetContext,
  filter: GameFilter = {},
  earlier: EarlierStages = {},
): Promise<Dataset> {
  const { workspace } = context;
  const turns = await labelledTurns(withoutResampling(context), filter, earlier, 'dpo');
  const { choice, verifier, overrules } = turns;
  const id = `dpo-rows-${digest(VERSION, ...turns.identity)}`;
  const dataset = await workspace.ensure<Dataset>('datasets', id, async (draft) => {
    const shards = await shardsOf(workspace, choice.games);
    const { candidates } = await readCandidates(context, shards, { ...choice, verifier, overrules });
    const overruledAs = new Map(overrules.map((overrule) => [turnId(overrule), overrule.label]));
    const objection = ({ turn, result }: SettledFork): string | undefined => {
      const label = result === 'better' ? 'good' : 'bad';
      if ((overruledAs.get(turnId(turn)) ?? label) !== label) return 'pairs overruled';
      if (label === 'bad' && turn.kind === 'speech' && verifier !== NO_VERIFIER)
        return 'pairs whose better speech was never played, and so not verified';
      const stands = label === 'bad' || goodTurnsIn(candidates, turn.game_id).some((good) => good.turn === turn.turn);
      return stands ? undefined : 'pairs whose better answer did not pass verification';
    };
    const left_out: Dataset['left_out'] = {};
    const rows = new Map<Shard, TurnRow[]>();
    for (const shard of shards) {
      const forks = await settledForks(context, await readShard(shard), choice.agents);
      const pairs = forks.map((fork) => objection(fork) ?? pairOf(fork));
      for (const pair of pairs) if (typeof pair === 'string') left_out[pair] = (left_out[pair] ?? 0) + 1;
      rows.set(
        shard,
        pairs.filter((pair) => typeof pair !== 'string'),
      );
    }
    return writeTurnRows(context, draft, { dataset: id, objective: 'dpo', left_out }, turns, rows);
  });
  reportDataset(context, dataset, turns);
  return dataset;
}

/** For a fork that yields no pair, gives the reason instead. */
function pairOf({ turn: { game_id, turn, kind, response }, role, result, answers }: SettledFork): TurnRow | string {
  const [own, ...others] = answers.map((answer) => ({ ...answer, value: mean(answer.rewards) }));
  const sign = result === 'better' ? 1 : -1;
  const unlike = others.filter(({ value, other_prompt }) => !other_prompt && sign * ((own?.value ?? 0) - value) > 0);
  const other = (result === 'better' ? minBy : maxBy)(unlike, ({ value }) => value);
  if (!other) return 'forks whose answers were given to different prompts';
  const [completion, rejected] = result === 'better' ? [response, other.response] : [other.response, response];
  return { game_id, turn, kind, role, completion: completion as string, rejected: rejected as string };
}
