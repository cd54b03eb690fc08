import { statSync } from 'node:fs';
import { attempt, isPlainObject, takeWhile, uniqBy, xorBy } from 'es-toolkit';
import { z } from 'zod';
import { type Dataset, requireDataset } from '../../datasets/dataset.js';
import { overrulesIn } from '../../labels/overrules.js';
import { shellWord } from '../../lib/shell.js';
import { trainedModels } from '../../models/ancestry.js';
import { AMONG_GAMES, turnId } from '../../store/games.js';
import type { Row } from '../../store/tables.js';
import type { Workspace } from '../../store/workspace.js';
import { limitTo, type Page, pageOf, paging } from './paging.js';

const SHOWN_LENGTH = 400;
const LEAD_IN = 30;

export interface DatasetLine extends Dataset {
  made_at: string;
  models: string[];
}

export function listDatasets(workspace: Workspace): DatasetLine[] {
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

export interface DatasetPage extends DatasetLine {
  /** How many of its turns have been overruled otherwise since it was made, and the command that would honour them. */
  outdated_by: number;
  rebuild: string;
}

export async function datasetPage(workspace: Workspace, id: string): Promise<DatasetPage | undefined> {
  const line = listDatasets(workspace).find(({ dataset }) => dataset === id);
  if (!line) return undefined;
  const { batches = [], agents = [] } = line.inputs;
  const games = await workspace.values(
    `SELECT game_id FROM overrules INTERSECT (SELECT game_id FROM batch_games WHERE list_contains($batches, batch_id)
                                              UNION SELECT game_id FROM dataset_rows WHERE dataset_id = $id)`,
    { batches, id },
  );
  // SFT imitates every turn anyway.
  const now = (await overrulesIn(workspace, games)).filter(({ label }) => !(label === 'good' && id.startsWith('sft')));
  const keyOf = (overrule: Row<'overrules'>): string => `${turnId(overrule)} ${overrule.label}`;
  const applies = ({ agent }: { agent?: string }): boolean => agents.length === 0 || agents.includes(agent ?? '');
  const changed = xorBy(now.filter(applies), ((line.overrules ?? []) as typeof now).filter(applies), keyOf);
  return {
    ...line,
    outdated_by: uniqBy(changed, turnId).length,
    rebuild: `makto rebuild ${id} --workspace ${shellWord(workspace.root)}`,
  };
}

export type Conversation = Pick<Row<'dataset_rows'>, 'prompt' | 'completion' | 'rejected'>;

export async function conversationOf(workspace: Workspace, id: string, row: string): Promise<Conversation | undefined> {
  const sql = 'SELECT prompt, completion, rejected FROM dataset_rows WHERE dataset_id = $id AND row_id = $row LIMIT 1';
  return (await workspace.query<Conversation>(sql, { id, row }))[0];
}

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
  note: string | null;
}

type Replies = Pick<RowLine, 'completion' | 'rejected'>;

/** An answer in JSON as its fields, the last first, since that is the move. */
function inWords(reply: string): string {
  const [, answer] = attempt(() => JSON.parse(reply));
  if (!isPlainObject(answer)) return reply;
  const fields = Object.entries(answer).filter(([, field]) => field !== '');
  return fields
    .reverse()
    .map(([name, field]) => `${name}: ${typeof field === 'string' ? field : JSON.stringify(field)}`)
    .join(' · ');
}

/** The page clips a reply, so a pair that begins alike is shown from just before the place where it differs. */
function shownReplies({ completion, rejected }: Replies): Replies {
  if (rejected === null) return { completion: inWords(completion).slice(0, SHOWN_LENGTH), rejected };
  const [better, worse] = [[...inWords(completion)], [...inWords(rejected)]];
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
    workspace.query<Omit<RowLine, 'rule' | 'verifier_rejected' | 'overrule' | 'note'>>(
      `SELECT row_id, split, game_id, turn, kind, role, day, label, copies, completion, rejected ${matching}
       ORDER BY game_id, turn, row_id ${limitTo(search)}`,
      parameters,
    ),
  ]);
  const reasons = await workspace.query<
    Pick<RowLine, 'game_id' | 'turn' | 'rule' | 'overrule' | 'note'> & { good: boolean | null }
  >(
    `FROM (SELECT game_id, turn, string_agg(rule, ' + ' ORDER BY rule) AS rule, bool_and(good) AS good FROM labels
           WHERE rule_set = $rules AND variant = $variant AND ${AMONG_GAMES} GROUP BY ALL)
     FULL JOIN (SELECT game_id, turn, label AS overrule, note FROM overrules WHERE ${AMONG_GAMES}) USING (game_id, turn)`,
    { rules, variant, games: rows.flatMap(({ game_id }) => game_id ?? []) },
  );
  const lines = rows.map((row) => {
    const reason = reasons.find(({ game_id, turn }) => game_id === row.game_id && turn === row.turn);
    const { rule = null, overrule = null, note = null, good } = reason ?? {};
    const verifier_rejected = good === true && row.label === false && !shuffle_labels;
    return { ...row, ...shownReplies(row), rule, overrule, note, verifier_rejected };
  });
  return pageOf(lines, total, search);
}
