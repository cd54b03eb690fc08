import { requireWerewolf } from '../config/games.js';
import { gamesTrainedOn } from '../models/ancestry.js';
import type { StageContext } from '../runs/context.js';
import { AMONG_GAMES, storeBatch } from '../store/games.js';
import { selectGames } from '../store/selection.js';

/** The imported games that KTO may learn from in place of battles. Those that SFT held out stay held out. */
export async function taughtRecords({ workspace, config }: StageContext, imported: string): Promise<string> {
  const rows = await workspace.query<{ game_id: string }>(
    `SELECT game_id FROM games WHERE ${AMONG_GAMES} AND list_contains($languages, language)`,
    {
      games: await selectGames(workspace, { batches: [imported] }),
      languages: config.sft_dataset.languages ?? [requireWerewolf(config.game, 'kto_dataset.source: records').language],
    },
  );
  const taught = await gamesTrainedOn(workspace, [config.use.sft_model as string]);
  // Of a model from elsewhere, nothing is known.
  return storeBatch(
    workspace,
    rows.map(({ game_id }) => game_id).filter((id) => taught.size === 0 || taught.has(id)),
  );
}
