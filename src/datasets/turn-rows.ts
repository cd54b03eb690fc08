import { countBy, partition, uniq } from 'es-toolkit';
import { InputError } from '../lib/errors.js';
import type { Draft } from '../store/draft.js';
import { AMONG_GAMES } from '../store/games.js';
import { recordNames } from '../store/records.js';
import type { Shard } from '../store/shards.js';
import { type Dataset, describeLeftOut, inDataset } from './dataset.js';
import type { LabelledTurns } from './labelled-turns.js';
import type { DatasetContext } from './settings.js';
import { heldOutGroups } from './split.js';

/** A row whose prompt is that of a stored turn. */
export interface TurnRow {
  game_id: string;
  turn: number;
  kind: string;
  role: string;
  /** Without one, the turn's own answer. */
  completion?: string;
  rejected?: string;
}

const ROWS = `[{"split": "VARCHAR", "group_id": "VARCHAR", "game_id": "VARCHAR", "turn": "INTEGER", "role": "VARCHAR", "completion": "VARCHAR", "rejected": "VARCHAR"}]`;

/** Splits some rows by game, and writes them with those that are mixed in. `rows` has a list for each shard. */
export async function writeTurnRows(
  { workspace, config, signal }: DatasetContext,
  draft: Draft,
  { dataset, objective, left_out }: Pick<Dataset, 'dataset' | 'objective' | 'left_out'>,
  { choice, inputs, mixed, overrules }: LabelledTurns,
  rows: Map<Shard, TurnRow[]>,
): Promise<Dataset> {
  const all = [...rows.values()].flat();
  const games = uniq(all.map(({ game_id }) => game_id));
  const groupOf = await recordNames(workspace);
  const heldOut = heldOutGroups(games.map(groupOf), config.kto_dataset.held_out, config.seed);
  const placed = (row: TurnRow) => {
    const group_id = groupOf(row.game_id);
    return { ...row, group_id, split: heldOut.has(group_id) ? 'held_out' : 'train' };
  };
  const [train, rest] = partition([...all.map(placed), ...mixed], ({ split }) => split === 'train');
  if (train.length === 0) {
    const whose = choice.agents.length > 0 ? ` of ${choice.agents.join(', ')}` : '';
    throw new InputError(
      `The turns${whose} in ${choice.games.length} games give no rows by the ${choice.rule_set} rules.` +
        `${describeLeftOut(left_out)} Play more games, or check kto_dataset.agents.`,
    );
  }
  for (const [{ store }, some] of rows) {
    signal.throwIfAborted();
    await draft.addDatasetRows(
      store,
      `SELECT game_id || '/' || turn || '/' || kind AS row_id, $dataset AS dataset_id, split, group_id, game_id, turn, kind, role,
              day, messages AS prompt, coalesce(completion, response) AS completion, given.rejected, NULL AS label, 1 AS copies
       FROM turns JOIN (SELECT unnest(from_json($rows, '${ROWS}'), recursive := true)) given USING (game_id, turn)`,
      { dataset, rows: JSON.stringify(some.map(placed)) },
    );
  }
  await draft.append('dataset_rows', inDataset(dataset, mixed));
  const kinds = Object.entries(countBy(train, ({ kind }) => kind));
  return {
    dataset,
    objective,
    inputs,
    wordings: await workspace.values(`SELECT DISTINCT wording FROM games WHERE ${AMONG_GAMES} ORDER BY 1`, { games }),
    train_rows: train.length,
    held_out_rows: rest.length,
    overrules,
    left_out,
    counts: kinds.map(([value, count]) => ({ by: 'kind', value, before: count, after: count })),
  };
}
