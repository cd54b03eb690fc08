import { sum } from 'es-toolkit';
import { promptSources } from '../agents/own-parts.js';
import { contentOf, promptEditor } from '../agents/wording.js';
import { unlessCodeFailed } from '../arena/random-play.js';
import { requireSeated, storedNames, withPeople } from '../labels/chosen-turns.js';
import { overrulesIn } from '../labels/overrules.js';
import { digest } from '../lib/digest.js';
import { InputError } from '../lib/errors.js';
import { AMONG_GAMES, readGames, type StoredTurn, turnId } from '../store/games.js';
import { recordNames } from '../store/records.js';
import { type GameFilter, ownGames } from '../store/selection.js';
import { storeSources } from '../store/sources.js';
import { type Dataset, type DatasetRow, describeLeftOut, inDataset } from './dataset.js';
import { mixedRows } from './foreign-rows.js';
import type { DatasetContext } from './settings.js';
import { examplesFrom } from './sft-rows.js';
import { heldOutGroups } from './split.js';

/** Raised whenever the same games and settings would give other rows. */
const VERSION = 1;

export async function buildSftDataset(context: DatasetContext, filter: GameFilter = {}): Promise<Dataset> {
  const { workspace, report, signal } = context;
  const { seed, game: section, plugin, sampling, sft_dataset: settings } = context.config;
  const reworded = plugin.sftWording?.(section);
  const { language, style } = reworded ?? {};
  const selected = await ownGames(context, filter);
  const agents = await withPeople(workspace, await storedNames(context, settings.agents ?? []), selected);
  await requireSeated(workspace, agents, selected);
  // The model is taught on the prompts that it will be sent.
  const [edit, edits] = [promptEditor(sampling), promptSources(sampling)];
  const languages = settings.languages ?? (language ? [language] : []);
  const nameOf = await recordNames(workspace);
  const found = await workspace.query<{ game_id: string; language: string; wording: string }>(
    `SELECT game_id, language, wording FROM games
     WHERE ${AMONG_GAMES} AND (len($languages) = 0 OR list_contains($languages, language)) ORDER BY game_id`,
    { games: selected, languages },
  );
  // A record and its translation must fall on the same side of the split.
  const games = found.map((game) => ({ ...game, group_id: nameOf(game.game_id) }));
  const groupOf = new Map(games.map(({ game_id, group_id }) => [game_id, group_id]));
  const heldOut = heldOutGroups(groupOf.values(), settings.held_out, seed);
  const mixed = await mixedRows(settings.mix, 'sft', settings.held_out, seed);
  const overrules = (await overrulesIn(workspace, [...groupOf.keys()])).filter(({ label }) => label !== 'good');
  const unwanted = new Set(overrules.map(turnId));
  const key = [
    VERSION,
    plugin.revision,
    games,
    style,
    seed,
    settings.kinds,
    settings.held_out,
    mixed.map(({ row_id }) => row_id),
    [...unwanted],
    settings.winners_only,
    ...(agents.length + edits.length > 0 ? [agents, contentOf(sampling)] : []),
  ];
  const id = `sft-rows-${digest(key)}`;

  const dataset = await workspace.ensure<Dataset>('datasets', id, async (draft) => {
    const left_out: Dataset['left_out'] = {};
    const kinds: Record<string, number> = {};
    let held_out_rows = 0;
    const add = (rows: DatasetRow[]): Promise<void> => {
      for (const { split, kind } of rows) {
        if (split === 'train') kinds[kind] = (kinds[kind] ?? 0) + 1;
        else held_out_rows++;
      }
      return draft.append('dataset_rows', inDataset(id, rows));
    };
    if (games.length < selected.length) left_out['games in another language'] = selected.length - games.length;

    let done = 0;
    for await (const some of readGames(workspace, [...groupOf.keys()])) {
      for (const game of some) {
        const group_id = groupOf.get(game.game.game_id) as string;
        const split = heldOut.has(group_id) ? 'held_out' : 'train';
        const rows: DatasetRow[] = [];
        const reasonToSkip = (turn: StoredTurn): string | undefined => {
          if (unwanted.has(turnId(turn))) return 'rows overruled';
          const { agent = '', won } = game.seats[turn.seat - 1] ?? {};
          if (agents.length > 0 && !agents.includes(agent)) return 'turns of other agents';
          if (agents.length > 0 && turn.stand_in) return 'turns of stand-ins';
          return settings.winners_only && !won ? 'turns of teams that did not win' : undefined;
        };
        const replayed =
          reworded?.examplesFrom(game) ?? (await examplesFrom(game, plugin.game).catch(unlessCodeFailed));
        for (const result of replayed ?? ['games that do not replay']) {
          const example = typeof result === 'string' ? result : (reasonToSkip(result.turn) ?? result);
          if (typeof example === 'string') left_out[example] = (left_out[example] ?? 0) + 1;
          else if (settings.kinds.includes(example.kind)) {
            const { game_id, turn, day } = example.turn;
            const row_id = `${game_id}/${turn}/${example.kind}`;
            rows.push({
              ...example,
              prompt: edit(example.prompt),
              row_id,
              group_id,
              split,
              game_id,
              turn,
              day,
              label: null,
              copies: 1,
              rejected: null,
            });
          }
        }
        await add(rows);
        signal.throwIfAborted();
        report.progress('games', ++done, games.length);
      }
    }
    await add(mixed);

    const train_rows = sum(Object.values(kinds));
    if (train_rows === 0)
      throw new InputError(`The ${selected.length} selected games give no SFT rows.${describeLeftOut(left_out)}`);
    const counts = Object.entries(kinds).map(([value, count]) => ({ by: 'kind', value, before: count, after: count }));
    const wordings = [
      ...new Set(games.map(({ language, wording }) => reworded?.wordingOf(language) ?? wording)),
    ].sort();
    const inputs = { ...filter, games: games.length, style, seed, ...settings, languages };
    return { dataset: id, objective: 'sft', inputs, wordings, train_rows, held_out_rows, overrules, left_out, counts };
  });

  await storeSources(workspace, id, edits);

  const kinds = dataset.counts.map(({ value, after }) => `${after} ${value}`).join(', ');
  report.note(
    `${dataset.train_rows} training rows (${kinds}) and ${dataset.held_out_rows} held out: ${id}.${describeLeftOut(dataset.left_out)}`,
  );
  return dataset;
}
