import { statSync } from 'node:fs';
import { takeWhile } from 'es-toolkit';
import { z } from 'zod';
import { type Dataset, requireDataset } from '../../datasets/dataset.js';
import { trainedModels } from '../../models/ancestry.js';
import { AMONG_GAMES } from '../../store/games.js';
import type { Row } from '../../store/tables.js';
import type { Workspace } from '../../store/workspace.js';
import { limitTo, type Page, pageOf, paging } from './paging.js';

const SHOWN_LENGTH = 400;
const LEAD_IN = 30;

export interface DatasetPage extends Dataset {
  made_at: string;
  models: string[];
}

export function listDatasets(workspace: Workspace): DatasetPage[] {
  const models = trainedModels(workspace);
  return workspace
    .manifests<Dataset>('datasets')
    .map((dataset) => ({
      ...dataset,
      made_at: statSync(workspace.path('datasets', dataset.dataset)).mtime.toISOString(),
      models: models.filter((model) => model.dataset === dataset.dataset).map(({ model }) => model),
    }))
    .sort((a, b) => b.made_at.localeCompare(a.made_at));
}

export const datasetPage = (workspace: Workspace, id: string): DatasetPage | undefined =>
  listDatasets(workspace).find(({ dataset }) => dataset === id);

const value = z.string().max(100).optional();
export const rowSearch = paging.extend({ label: value, kind: value, role: value, day: value, split: value });

const FILTERED_BY = {
  label: "if(label, 'good', 'bad')",
  kind: 'kind',
  role: 'role',
  day: 'day::VARCHAR',
  split: 'split',
};

export interface RowLine extends Omit<Row<'dataset_rows'>, 'dataset_id' | 'group_id' | 'prompt'> {
  rule: string | null;
  /** Whether the verifier turned a good speech into a bad row. */
  verifier_rejected: boolean;
  /** What a user says of its turn now, whether or not this dataset was made after that. */
  overrule: Row<'overrules'>['label'] | null;
}

type Replies = Pick<RowLine, 'completion' | 'rejected'>;

/** The page clips a reply, so a pair that begins alike is shown from just before the place where it differs. */
function shownReplies({ completion, rejected }: Replies): Replies {
  if (rejected === null) return { completion: completion.slice(0, SHOWN_LENGTH), rejected };
  const [better, worse] = [[...completion], [...rejected]];
  const shared = takeWhile(better, (letter, index) => letter === worse[index]).length;
  const start = shared > 2 * LEAD_IN ? shared - LEAD_IN : 0;
  const shown = (letters: string[]): string => (start ? '…' : '') + letters.slice(start, start + SHOWN_LENGTH).join('');
  return { completion: shown(better), rejected: shown(worse) };
}

export async function searchRows(
  workspace: Workspace,
  id: string,
  search: z.infer<typeof rowSearch>,
): Promise<Page<RowLine>> {
  const { rules = '', variant = '', shuffle_labels } = requireDataset(workspace, id).inputs;
  const given = Object.entries(FILTERED_BY).filter(([name]) => search[name as keyof typeof FILTERED_BY]);
  const matching = `FROM dataset_rows WHERE ${['dataset_id = $id', ...given.map(([name, sql]) => `${sql} = $${name}`)].join(' AND ')}`;
  const parameters = { ...(search as Record<string, string | number>), id };
  const [[total = 0], rows] = await Promise.all([
    workspace.values<number>(`SELECT count(*) ${matching}`, parameters),
    workspace.query<Omit<RowLine, 'rule' | 'verifier_rejected' | 'overrule'>>(
      `SELECT row_id, split, game_id, turn, kind, role, day, label, copies, completion, rejected ${matching}
       ORDER BY game_id, turn, row_id ${limitTo(search)}`,
      parameters,
    ),
  ]);
  const reasons = await workspace.query<
    Pick<RowLine, 'game_id' | 'turn' | 'rule' | 'overrule'> & { good: boolean | null }
  >(
    `FROM (SELECT game_id, turn, string_agg(rule, ' + ' ORDER BY rule) AS rule, bool_and(good) AS good FROM labels
           WHERE rule_set = $rules AND variant = $variant AND ${AMONG_GAMES} GROUP BY ALL)
     FULL JOIN (SELECT game_id, turn, label AS overrule FROM overrules WHERE ${AMONG_GAMES}) USING (game_id, turn)`,
    { rules, variant, games: rows.flatMap(({ game_id }) => game_id ?? []) },
  );
  const lines = rows.map((row) => {
    const reason = reasons.find(({ game_id, turn }) => game_id === row.game_id && turn === row.turn);
    const { rule = null, overrule = null, good } = reason ?? {};
    const verifier_rejected = good === true && row.label === false && !shuffle_labels;
    return { ...row, ...shownReplies(row), rule, overrule, verifier_rejected };
  });
  return pageOf(lines, total, search);
}
