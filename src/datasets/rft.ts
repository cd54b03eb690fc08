import { digest } from '../lib/digest.js';
import type { GameFilter } from '../store/selection.js';
import { shardsOf } from '../store/shards.js';
import type { Dataset } from './dataset.js';
import { goodTurnsIn, readCandidates } from './kto-candidates.js';
import { type EarlierStages, labelledTurns, reportDataset, withoutResampling } from './labelled-turns.js';
import type { DatasetContext } from './settings.js';
import { writeTurnRows } from './turn-rows.js';

/** Raised whenever the same labels and settings would give other rows. */
const VERSION = 1;

/** Rejection sampling: the good turns become rows to imitate, with the very prompts and answers that were played. */
export async function buildRftDataset(
  context: DatasetContext,
  filter: GameFilter = {},
  earlier: EarlierStages = {},
): Promise<Dataset> {
  const { workspace } = context;
  const turns = await labelledTurns(withoutResampling(context), filter, earlier, 'sft');
  const { choice, verifier, overrules } = turns;
  const id = `rft-rows-${digest(VERSION, ...turns.identity)}`;
  const dataset = await workspace.ensure<Dataset>('datasets', id, async (draft) => {
    const shards = await shardsOf(workspace, choice.games);
    const { candidates, left_out } = await readCandidates(context, shards, { ...choice, verifier, overrules });
    const rows = new Map(shards.map((shard) => [shard, shard.games.flatMap((game) => goodTurnsIn(candidates, game))]));
    return writeTurnRows(context, draft, { dataset: id, objective: 'sft', left_out }, turns, rows);
  });
  reportDataset(context, dataset, turns);
  return dataset;
}
