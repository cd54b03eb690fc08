import { countBy, groupBy, memoize, omit, partition, sumBy } from 'es-toolkit';
import { digest } from '../digest.js';
import { InputError } from '../errors.js';
import { counted } from '../figures.js';
import { chooseTurns } from '../labels/chosen-turns.js';
import { overrulesIn } from '../labels/overrules.js';
import { RULE_SETS } from '../labels/rule-sets.js';
import { NO_VERIFIER } from '../labels/verdict.js';
import { resolveVerifier } from '../labels/verify.js';
import type { StageContext } from '../runs/context.js';
import type { Draft } from '../store/draft.js';
import { type Lot, lotsOf, readingAhead } from '../store/lots.js';
import type { GameFilter } from '../store/selection.js';
import { DIMENSIONS, type Sortable } from './balance.js';
import { type Dataset, type DatasetRow, describeLeftOut, mixedRows } from './dataset.js';
import { readCandidates } from './kto-candidates.js';
import { type Planned, planRows } from './kto-plan.js';

/** Raised whenever the same labels and settings would give other rows. */
const VERSION = 1;

/** Labelled turns become rows: split by game, then resampled on the training side only. */
export async function buildKtoDataset(context: StageContext, filter: GameFilter = {}): Promise<Dataset> {
  const { workspace, report } = context;
  const {
    seed,
    kto_dataset: settings,
    labels,
    verification: { reject_on },
  } = context.config;
  const choice = await chooseTurns(context, filter);
  const verifier = RULE_SETS[labels.rules].verified ? (await resolveVerifier(context)).verifier : NO_VERIFIER;
  const mixed = await mixedRows(settings.mix, 'kto', settings.held_out, seed);
  const [overrules, unused] = partition(
    await overrulesIn(workspace, choice.games),
    ({ agent }) => choice.agents.length === 0 || choice.agents.includes(agent),
  );
  const inputs = {
    ...settings,
    agents: choice.agents,
    rules: labels.rules,
    rules_version: RULE_SETS[labels.rules].version,
    variant: choice.variant,
    verifier,
    reject_on,
    seed,
  };
  const id = `kto-rows-${digest(
    VERSION,
    omit(inputs, ['mix']),
    choice.games,
    mixed.map(({ row_id }) => row_id),
    overrules.map(({ game_id, turn, label }) => [game_id, turn, label]),
  )}`;

  const dataset = await workspace.ensure<Dataset>('datasets', id, async (draft) => {
    const lots = await lotsOf(workspace, choice.games);
    const { byGame, left_out } = await readCandidates(context, lots, { ...choice, verifier, overrules });
    const planned = await planRows(context, byGame);
    const [train, heldOut] = partition(planned, ({ split }) => split === 'train');
    const counts = countRows(
      train,
      mixed.filter(({ split }) => split === 'train'),
    );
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
    await writeRows(context, draft, id, lots, planned);
    await draft.append(
      'dataset_rows',
      mixed.map((row) => ({ dataset_id: id, ...row })),
    );
    return {
      dataset: id,
      objective: 'kto',
      inputs: { ...inputs, ...filter, games: choice.games.length },
      wordings: [...new Set(planned.map(({ wording }) => wording))].sort(),
      train_rows: copiesOf(true) + copiesOf(false),
      held_out_rows:
        sumBy(heldOut, ({ turns }) => turns.length) + mixed.filter(({ split }) => split !== 'train').length,
      overrules,
      left_out,
      counts,
    };
  });

  report.note(
    `${dataset.train_rows} training rows and ${dataset.held_out_rows} held out: ${id}.${describeLeftOut(dataset.left_out)}`,
  );
  if (overrules.length > 0) report.note(`It honours ${counted(overrules.length, 'overruled label')}.`);
  if (unused.length > 0)
    report.warn(
      `It leaves aside ${counted(unused.length, 'overrule')} on the turns of agents outside kto_dataset.agents.`,
    );
  for (const [by, counts] of Object.entries(groupBy(dataset.counts, (count) => count.by))) {
    report.note(
      `Resampling by ${by}: ${counts.map(({ value, before, after }) => `${value} ${before} → ${after}`).join(', ')}`,
    );
  }
  return dataset;
}

const PLAN = `[{"row_id": "VARCHAR", "split": "VARCHAR", "group_id": "VARCHAR", "game_id": "VARCHAR", "turn": "INTEGER", "role": "VARCHAR", "label": "BOOLEAN", "copies": "INTEGER"}]`;

const rowsOf = ({ game_id, group_id, split, turns, sorts, copies, labels }: Planned) =>
  sorts.map(({ role, label }, index) => ({
    row_id: `${game_id}/${turns[index]}/${label ? 'good' : 'bad'}`,
    split,
    group_id,
    game_id,
    turn: turns[index],
    role,
    label: labels?.[index] ?? label,
    copies: copies[index] as number,
  }));

/** A row's prompt is the request that was sent for its turn, and its completion is the raw reply. */
async function writeRows(
  { report, signal }: StageContext,
  draft: Draft,
  dataset_id: string,
  lots: Lot[],
  planned: Planned[],
): Promise<void> {
  const byGame = groupBy(planned, ({ game_id }) => game_id);
  const write = ({ games, store }: Lot): Promise<void> => {
    const rows = games.flatMap((id) => byGame[id]?.flatMap(rowsOf) ?? []).filter(({ copies }) => copies > 0);
    return draft.addDatasetRows(
      store,
      `SELECT plan.*, $dataset_id AS dataset_id, kind, day, messages AS prompt, response AS completion
       FROM turns JOIN (SELECT unnest(from_json($rows, '${PLAN}'), recursive := true)) plan USING (game_id, turn)`,
      { dataset_id, rows: JSON.stringify(rows) },
    );
  };
  let done = 0;
  for await (const _ of readingAhead(lots, write)) {
    signal.throwIfAborted();
    report.progress('lots', ++done, lots.length);
  }
}

function countRows(games: Planned[], mixed: DatasetRow[]): Dataset['counts'] {
  const relabelled = memoize((sort: Sortable): Sortable => ({ ...sort, label: !sort.label }));
  const bySort = new Map<Sortable, { before: number; after: number }>();
  for (const { sorts, copies, labels } of games) {
    for (const [index, own] of sorts.entries()) {
      const sort = (labels?.[index] ?? own.label) === own.label ? own : relabelled(own);
      const { before = 0, after = 0 } = bySort.get(sort) ?? {};
      bySort.set(sort, { before: before + 1, after: after + (copies[index] as number) });
    }
  }
  const counts = Object.entries(DIMENSIONS).flatMap(([by, sortOf]) =>
    Object.entries(groupBy([...bySort], ([sort]) => sortOf(sort))).map(([value, like]) => ({
      by,
      value,
      before: sumBy(like, ([, { before }]) => before),
      after: sumBy(like, ([, { after }]) => after),
    })),
  );
  const own = Object.entries(countBy(mixed, ({ label }) => (label ? 'good' : 'bad')));
  return [
    ...counts,
    ...own.map(([value, count]) => ({ by: 'label of mixed-in rows', value, before: count, after: count })),
  ];
}
