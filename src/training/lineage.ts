import type { Dataset } from '../datasets/dataset.js';
import type { Generation } from '../evaluation/promotion.js';
import { OUTCOME } from '../labels/verdict.js';
import { InputError } from '../lib/errors.js';
import { ancestryOf, modelFolder, type TrainedModel, trainedModels } from '../models/ancestry.js';
import { turnId } from '../store/games.js';
import type { Row } from '../store/tables.js';
import type { Workspace } from '../store/workspace.js';

/** A row of a dataset, with all that made it one. */
interface TracedRow
  extends Pick<Row<'dataset_rows'>, 'row_id' | 'split' | 'game_id' | 'turn' | 'kind' | 'label' | 'copies'> {
  agent: string | null;
  rule: string | null;
  verdict: string | null;
}

interface DatasetOrigins extends Pick<Dataset, 'inputs'> {
  /** Missing for a model that learnt online, from its own games. */
  dataset?: string;
  games: number;
  /** Its training rows, by why they are there. */
  sources: (Pick<TracedRow, 'kind' | 'label' | 'agent' | 'rule' | 'verdict'> & {
    rows: number;
    copies: number;
    example: string;
  })[];
  rows?: TracedRow[];
  /** Those that it was made with, each with its latest note. */
  overrules: Row<'overrules'>[];
  files: OwnFile[];
}

/** A file or a text of the user's that had a part in it. The `sources` view has its content. */
type OwnFile = Omit<Row<'sources'>, 'content'>;

export interface Lineage {
  id: string;
  type: 'model' | 'dataset' | 'batch' | 'game' | 'turn';
  /** For a model or dataset: what it came from, nearest first. */
  origins: (DatasetOrigins & Partial<Pick<TrainedModel, 'model' | 'parent'>> & { generation?: Generation })[];
  /** For a game or a turn. */
  labels: Pick<Row<'labels'>, 'turn' | 'seat' | 'phase' | 'rule_set' | 'rule' | 'good' | 'reason'>[];
  verdicts: Row<'verdicts'>[];
  overrules: Row<'overrules'>[];
  /** For a batch, a game or a turn. */
  files: OwnFile[];
  /** The datasets that took rows from it. */
  datasets: { dataset: string; split: string; rows: number; copies: number }[];
  /** The models that learnt from it, or descend from one that did. */
  descendants: Pick<TrainedModel, 'model' | 'parent' | 'dataset'>[];
}

/** Traces a model, dataset, batch, game, or turn (`GAME/TURN`, as a row's id begins) in both directions. */
export async function lineageOf(workspace: Workspace, id: string, withRows = false): Promise<Lineage> {
  const none = { origins: [], labels: [], verdicts: [], overrules: [], files: [], datasets: [] };
  if (modelFolder(workspace, id)) {
    const origins: Lineage['origins'] = [];
    for (const { model, parent, dataset } of ancestryOf(workspace, id)) {
      const [generation] = await workspace.query<Generation>('FROM generations WHERE candidate = $model', { model });
      const from = await (dataset ? originsOf(workspace, dataset, withRows) : episodesOf(workspace, model));
      origins.push({ model, parent, generation, ...from });
    }
    const descendants = descendantsOf(workspace, ({ parent }) => parent === id);
    return { id, type: 'model', ...none, origins, descendants };
  }
  if (workspace.manifest('datasets', id)) {
    const origins = [await originsOf(workspace, id, withRows)];
    const descendants = descendantsOf(workspace, ({ dataset }) => dataset === id);
    return { id, type: 'dataset', ...none, origins, descendants };
  }
  if (workspace.manifest('batches', id)) {
    const among = 'game_id IN (SELECT game_id FROM batch_games WHERE batch_id = $id)';
    return {
      id,
      type: 'batch',
      ...none,
      files: await filesBehind(workspace, among, { id }),
      ...(await usesOf(workspace, among, { id })),
    };
  }
  const [, prefix = '', turn] = /^(\w+)(?:\/(\d{1,6})(?:\/\w+)?)?$/.exec(id) ?? [];
  const [game = '', another] = await workspace.values(
    "SELECT game_id FROM games WHERE starts_with(game_id, $prefix) AND $prefix <> '' ORDER BY 1 LIMIT 2",
    { prefix },
  );
  if (another && game !== prefix)
    throw new InputError(`"${prefix}" could be the game ${game} or ${another}: give more of it`);
  const place = `game_id = $game${turn ? ` AND turn = ${turn}` : ''}`;
  if ((await workspace.query(`SELECT turn FROM turns WHERE ${place} LIMIT 1`, { game })).length === 0)
    throw new InputError(`${workspace.root} has no model, dataset, batch, game or GAME/TURN called "${id}"`);
  return {
    id,
    type: turn ? 'turn' : 'game',
    origins: [],
    labels: await workspace.query(
      `SELECT turn, seat, phase, rule_set, rule, good, reason FROM labels WHERE ${place} ORDER BY ALL`,
      { game },
    ),
    verdicts: await workspace.query(`FROM verdicts WHERE ${place} ORDER BY turn, verifier`, { game }),
    overrules: await workspace.query(`FROM overrules WHERE ${place} ORDER BY turn`, { game }),
    files: await filesBehind(
      workspace,
      'game_id = $game',
      { game },
      await workspace.values(
        `SELECT rule_set || '@' || variant FROM labels WHERE ${place} UNION SELECT verifier FROM verdicts WHERE ${place}`,
        { game },
      ),
    ),
    ...(await usesOf(workspace, place, { game })),
  };
}

/** The users' files behind the games that meet a condition and behind their agents, and those of some other owners. */
const filesBehind = (
  workspace: Workspace,
  games: string,
  parameters: Record<string, string>,
  owners: string[] = [],
): Promise<OwnFile[]> =>
  workspace.query(
    `SELECT min(owner) AS owner, setting, min(file) AS file, digest FROM sources
     WHERE list_contains($owners, owner)
        OR owner IN (SELECT agent_id FROM seats WHERE ${games} UNION SELECT batch_id FROM batch_games WHERE ${games})
     GROUP BY setting, digest ORDER BY setting, file, digest`,
    { ...parameters, owners },
  );

async function usesOf(
  workspace: Workspace,
  condition: string,
  parameters: Record<string, string>,
): Promise<Pick<Lineage, 'datasets' | 'descendants'>> {
  const datasets = await workspace.query<Lineage['datasets'][number]>(
    `SELECT dataset_id AS dataset, split, count(*) AS rows, sum(copies) AS copies FROM dataset_rows WHERE ${condition} GROUP BY ALL ORDER BY ALL`,
    parameters,
  );
  const trainedOn = datasets.filter(({ split }) => split === 'train').map(({ dataset }) => dataset);
  const learners = await workspace.values(
    `SELECT DISTINCT model FROM episodes WHERE trained AND game_id IN (SELECT game_id FROM samples WHERE ${condition})`,
    parameters,
  );
  const learntDirectly = ({ model, dataset }: TrainedModel): boolean =>
    dataset ? trainedOn.includes(dataset) : learners.includes(model);
  return { datasets, descendants: descendantsOf(workspace, learntDirectly) };
}

function descendantsOf(workspace: Workspace, learntDirectly: (model: TrainedModel) => boolean): Lineage['descendants'] {
  const trained = trainedModels(workspace);
  const found = new Set(trained.filter(learntDirectly));
  // A set's iterator also visits what is added on the way.
  for (const { model } of found) for (const child of trained.filter(({ parent }) => parent === model)) found.add(child);
  return [...found].map(({ model, parent, dataset }) => ({ model, parent, dataset }));
}

async function episodesOf(workspace: Workspace, model: string): Promise<DatasetOrigins> {
  const sql = 'SELECT count(*) FROM episodes WHERE model = $model AND trained';
  const [games = 0] = await workspace.values<number>(sql, { model });
  const played = 'game_id IN (SELECT game_id FROM episodes WHERE model = $model)';
  return {
    inputs: {},
    games,
    sources: [],
    overrules: [],
    files: await filesBehind(workspace, played, { model }, [model]),
  };
}

async function originsOf(workspace: Workspace, dataset: string, withRows: boolean): Promise<DatasetOrigins> {
  const { inputs = {}, overrules = [] } = workspace.manifest<Dataset>('datasets', dataset) ?? {};
  const { rules = '', variant = '', verifier = '', reject_on = [] } = inputs;
  const overruled = overrules.map(turnId);
  const parameters = { dataset, rules, variant, verifier, reject_on, overruled };
  const traced = `(
    SELECT row_id, split, game_id, turn, r.kind, label, copies, agent,
           if(list_contains($overruled, game_id || '/' || turn), 'overruled', rule) AS rule, if(verifier IS NULL, NULL, ${OUTCOME}) AS verdict
    FROM (SELECT row_id, split, game_id, turn, kind, label, copies FROM dataset_rows WHERE dataset_id = $dataset) r
    LEFT JOIN (SELECT game_id, turn, agent FROM turns JOIN seats USING (game_id, seat)) USING (game_id, turn)
    LEFT JOIN (SELECT game_id, turn, string_agg(rule, ' + ' ORDER BY rule) AS rule FROM labels
               WHERE rule_set = $rules AND variant = $variant GROUP BY ALL) USING (game_id, turn)
    LEFT JOIN (FROM verdicts WHERE verifier = $verifier) v USING (game_id, turn))`;
  const [games = 0] = await workspace.values<number>(
    "SELECT count(DISTINCT game_id) AS games FROM dataset_rows WHERE dataset_id = $dataset AND split = 'train'",
    { dataset },
  );
  const sources = await workspace.query<DatasetOrigins['sources'][number]>(
    `SELECT kind, label, agent, rule, verdict, count(*) AS rows, sum(copies) AS copies, min(row_id) AS example
     FROM ${traced} WHERE split = 'train' GROUP BY ALL ORDER BY copies DESC, example`,
    parameters,
  );
  const rows = withRows
    ? await workspace.query<TracedRow>(`FROM ${traced} ORDER BY game_id, turn, row_id`, parameters)
    : undefined;
  const used = 'game_id IN (SELECT game_id FROM dataset_rows WHERE dataset_id = $dataset)';
  const files = await filesBehind(workspace, used, { dataset }, [dataset, `${rules}@${variant}`, verifier]);
  // A note does not change a dataset, so it may have been written since.
  const latest = await workspace.query<Row<'overrules'>>('FROM overrules');
  const noted = overrules.map(
    (then) => latest.find((now) => turnId(now) === turnId(then) && now.label === then.label) ?? then,
  );
  return { dataset, inputs, games, sources, rows, overrules: noted, files };
}
