import { partition } from 'es-toolkit';
import { Random } from '../games/random.js';
import type { StageContext } from '../runs/context.js';
import { AMONG_GAMES } from '../store/games.js';
import { resample } from './balance.js';
import type { DatasetRow } from './dataset.js';
import type { Candidates } from './kto-candidates.js';
import { heldOutGroups } from './split.js';

/** What becomes of one game's candidates. */
export interface Planned extends Candidates, Pick<DatasetRow, 'group_id' | 'split'> {
  game_id: string;
  wording: string;
  copies: number[];
  /** Only in the control, where they differ from the candidates' own. */
  labels?: boolean[];
}

/** Splits by game, and then resamples the training side only. */
export async function planRows(
  { workspace, config: { seed, kto_dataset: settings } }: StageContext,
  candidates: Map<string, Candidates>,
): Promise<Planned[]> {
  // The languages of one imported record are one group.
  const games = await workspace.query<Pick<Planned, 'game_id' | 'group_id' | 'wording'>>(
    `FROM (SELECT game_id, wording, min(game_id) OVER (PARTITION BY coalesce(origin, game_id)) AS group_id FROM games)
     WHERE ${AMONG_GAMES} ORDER BY game_id`,
    { games: [...candidates.keys()] },
  );
  const heldOut = heldOutGroups(
    games.map(({ group_id }) => group_id),
    settings.held_out,
    seed,
  );
  const planned = games.map(
    (game): Planned => ({
      ...game,
      ...(candidates.get(game.game_id) as Candidates),
      split: heldOut.has(game.group_id) ? 'held_out' : 'train',
      copies: [],
    }),
  );
  const [train, test] = partition(planned, ({ split }) => split === 'train');
  const rows = train.flatMap(({ sorts }) => sorts);
  const copies = (rows.length > 0 ? resample(rows, settings.balance, new Random(seed, 'resample')) : []).values();
  for (const game of train) game.copies = game.sorts.map(() => copies.next().value as number);
  for (const game of test) game.copies = game.sorts.map(() => 1);
  if (settings.shuffle_labels) shuffleLabels(train, new Random(seed, 'control'));
  return planned;
}

function shuffleLabels(games: Planned[], random: Random): void {
  const kept = games.flatMap(({ sorts, copies }) => sorts.filter((_, index) => copies[index]));
  const dealt = random.shuffled(kept.map(({ label }) => label)).values();
  for (const game of games)
    game.labels = game.sorts.map(({ label }, index) => (game.copies[index] ? (dealt.next().value as boolean) : label));
}
