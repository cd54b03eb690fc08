import { basename, isAbsolute } from 'node:path';
import { stringify } from 'yaml';
import type { Dataset } from '../datasets/dataset.js';
import { count } from '../lib/figures.js';
import type { Pseudonyms } from '../store/people.js';
import type { Workspace } from '../store/workspace.js';
import { code, table } from './markdown.js';

const PURPOSES = {
  sft: 'Replies to imitate, for supervised fine-tuning.',
  kto: 'Replies that are labelled good (`true`) or bad (`false`), for KTO.',
  dpo: 'Pairs of a better and a worse reply to one prompt, for DPO.',
};

/** A card in Hugging Face's format. Its header tells `datasets.load_dataset` which files are the splits. */
export async function datasetCard(
  workspace: Workspace,
  dataset: Dataset,
  files: Record<string, number>,
  pseudonyms: Pseudonyms,
): Promise<string> {
  const { dataset: id, objective, inputs, overrules = [] } = dataset;
  const splits = Object.entries(files).map(([path, rows]) => ({ split: path.split('.')[0] as string, path, rows }));
  const header = {
    task_categories: ['text-generation'],
    tags: ['makto', objective],
    configs: [{ config_name: 'default', data_files: splits.map(({ split, path }) => ({ split, path })) }],
  };
  const players = await workspace.query<{
    game: string | null;
    source: string;
    agent: string;
    games: number;
    rows: number;
  }>(
    `SELECT game, source, agent, count(DISTINCT game_id) AS games, sum(copies) AS rows
     FROM (SELECT game_id, turn, copies FROM dataset_rows WHERE dataset_id = $id)
     LEFT JOIN (SELECT game_id, turn, agent, game, source FROM turns JOIN seats USING (game_id, seat) JOIN games USING (game_id)) USING (game_id, turn)
     GROUP BY ALL ORDER BY rows DESC, agent`,
    { id },
  );
  const origins = players.map(({ game, source, agent, games, rows }) =>
    game
      ? [code(game), source, code(pseudonyms.get(agent) ?? agent), count(games), count(rows)]
      : ['–', 'a file of rows', '–', '–', count(rows)],
  );
  // A card may be published, so it names files without their folders.
  const settings = stringify(inputs, (_key, value) =>
    typeof value === 'string' && isAbsolute(value) ? basename(value) : (pseudonyms.get(value as string) ?? value),
  );
  const labelling = inputs.rules
    ? ` Turns were chosen or labelled by the ${code(basename(inputs.rules))} rules${overrules.length > 0 ? `, and ${count(overrules.length)} of them by the user` : ''}.`
    : '';
  return `${[
    `---\n${stringify(header)}---`,
    `# ${id}`,
    `${PURPOSES[objective]} They were gathered with makto.${labelling} Rows that share a \`game_id\` are in the same split, and a row that resampling repeats is written out each time. The terms of whatever played or supplied the rows apply to them.`,
    table(
      ['Split', 'Rows'],
      splits.map(({ split, rows }) => [split, count(rows)]),
    ),
    '## Where the rows come from',
    table(['Game', 'Source', 'Player', 'Games', 'Rows'], origins),
    `## Settings\n\n\`\`\`yaml\n${settings}\`\`\``,
  ].join('\n\n')}\n`;
}
