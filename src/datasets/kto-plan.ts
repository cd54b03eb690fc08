import { range } from 'es-toolkit';
import { Random } from '../games/random.js';
import type { Overrule } from '../labels/overrules.js';
import { AMONG_GAMES } from '../store/games.js';
import { recordNames } from '../store/records.js';
import { type RowTraits, resample } from './balance.js';
import type { DatasetRow } from './dataset.js';
import type { Candidates } from './kto-candidates.js';
import type { DatasetContext } from './settings.js';
import { heldOutGroups } from './split.js';

interface PlannedRow extends Pick<DatasetRow, 'group_id' | 'split' | 'copies'> {
  turn: number;
  traits: RowTraits;
  /** Differs from `traits.label` only with `shuffle_labels`. */
  label: boolean;
}

/** The split, label and number of copies of each candidate. */
export interface Plan {
  games: string[];
  wordings: string[];
  rowsOf(game_id: string): PlannedRow[];
}

/** Splits by game, and then resamples the training side only. */
export async function planRows(
  { workspace, config: { seed, plugin, kto_dataset: settings } }: DatasetContext,
  { spans, turns, traitIds, distinct }: Candidates,
  overrules: Overrule[],
): Promise<Plan> {
  const games = [...spans.keys()].sort();
  const wordingsSql = `SELECT DISTINCT wording FROM games WHERE ${AMONG_GAMES} ORDER BY wording`;
  const wordings = await workspace.values(wordingsSql, { games });
  // The languages of one imported record are one group. Any other game is its own.
  const groupOf = await recordNames(workspace);
  const heldOut = heldOutGroups(games.map(groupOf), settings.held_out, seed);
  const indicesOf = (game_id: string): number[] => range(...(spans.get(game_id) ?? [0, 0]));
  const traitsAt = (row: number): RowTraits => distinct[traitIds[row] as number] as RowTraits;
  const train = games.flatMap((game_id) => (heldOut.has(groupOf(game_id)) ? [] : indicesOf(game_id)));

  const copies = new Uint32Array(turns.length).fill(1);
  const drawn = resample(train.map(traitsAt), settings.balance, new Random(seed, 'resample'), plugin.balancePresets);
  for (const [index, row] of train.entries()) copies[row] = drawn[index] as number;
  // The user has chosen these turns, so resampling may repeat them but not drop them.
  for (const { game_id, turn } of overrules)
    for (const row of indicesOf(game_id).filter((each) => turns[each] === turn)) copies[row] ||= 1;

  const labels = new Uint8Array(turns.length).map((_, row) => Number(traitsAt(row).label));
  if (settings.shuffle_labels) {
    const kept = train.filter((row) => copies[row]);
    const shuffled = new Random(seed, 'control').shuffled(kept.map((row) => labels[row] as number));
    for (const [index, row] of kept.entries()) labels[row] = shuffled[index] as number;
  }

  const rowsOf = (game_id: string): PlannedRow[] =>
    indicesOf(game_id).map((row) => ({
      group_id: groupOf(game_id),
      split: heldOut.has(groupOf(game_id)) ? 'held_out' : 'train',
      turn: turns[row] as number,
      traits: traitsAt(row),
      label: labels[row] === 1,
      copies: copies[row] as number,
    }));
  return { games, wordings, rowsOf };
}
