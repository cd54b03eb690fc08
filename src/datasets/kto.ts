import { groupBy, sumBy } from 'es-toolkit';
import { digest } from '../lib/digest.js';
import { InputError } from '../lib/errors.js';
import type { GameFilter } from '../store/selection.js';
import { shardsOf } from '../store/shards.js';
import { type Dataset, describeLeftOut, inDataset } from './dataset.js';
import { readCandidates } from './kto-candidates.js';
import { countRows } from './kto-counts.js';
import { planRows } from './kto-plan.js';
import { writeRows } from './kto-rows.js';
import type { EarlierStages } from './labelled-turns.js';
import { labelledTurns, reportDataset } from './labelled-turns.js';
import type { DatasetContext } from './settings.js';

/** Raised whenever the same labels and settings would give other rows. */
const VERSION = 1;
/** Likewise, for changes that concern only datasets with overrules. */
const OVERRULES_VERSION = 2;

/** Labelled turns become rows: split by game, then resampled on the training side only. */
export async function buildKtoDataset(
  context: DatasetContext,
  filter: GameFilter = {},
  earlier: EarlierStages = {},
): Promise<Dataset> {
  const { workspace, report } = context;
  const turns = await labelledTurns(context, filter, earlier, 'kto');
  const { choice, verifier, overrules, mixed, inputs } = turns;
  const id = `kto-rows-${digest(VERSION, ...turns.identity, ...(overrules.length > 0 ? [OVERRULES_VERSION] : []))}`;

  const dataset = await workspace.ensure<Dataset>('datasets', id, async (draft) => {
    const shards = await shardsOf(workspace, choice.games);
    const { candidates, left_out } = await readCandidates(context, shards, { ...choice, verifier, overrules });
    const plan = await planRows(context, candidates, overrules);
    const { counts, held_out_rows } = countRows(plan, mixed);
    const copiesOf = (label: boolean): number =>
      sumBy(counts, ({ by, value, after }) =>
        by.startsWith('label') && value === (label ? 'good' : 'bad') ? after : 0,
      );
    if (copiesOf(true) === 0 || copiesOf(false) === 0) {
      const whose = choice.agents.length > 0 ? ` of ${choice.agents.join(', ')}` : '';
      throw new InputError(
        `KTO needs both classes, but the turns${whose} in ${choice.games.length} games give ${copiesOf(true)} good and ` +
          `${copiesOf(false)} bad training rows.${describeLeftOut(left_out)} Play more games, or check kto_dataset.agents.`,
      );
    }
    await writeRows(context, draft, id, shards, plan);
    await draft.append('dataset_rows', inDataset(id, mixed));
    return {
      dataset: id,
      objective: 'kto',
      inputs,
      wordings: plan.wordings,
      train_rows: copiesOf(true) + copiesOf(false),
      held_out_rows,
      overrules,
      left_out,
      counts,
    };
  });

  reportDataset(context, dataset, turns);
  for (const [by, counts] of Object.entries(groupBy(dataset.counts, (count) => count.by))) {
    report.note(
      `Resampling by ${by}: ${counts.map(({ value, before, after }) => `${value} ${before} → ${after}`).join(', ')}`,
    );
  }
  return dataset;
}
