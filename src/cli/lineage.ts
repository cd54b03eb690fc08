import { between, counted, percent } from '../lib/figures.js';
import { turnId } from '../store/games.js';
import { idOf } from '../store/names.js';
import { Workspace } from '../store/workspace.js';
import { type Lineage, lineageOf } from '../training/lineage.js';
import { type Options, print } from './options.js';
import { printable } from './progress.js';
import { table, tableOf } from './tables.js';

export async function showLineage(id: string, options: Options & { rows?: boolean }): Promise<void> {
  const workspace = Workspace.open(options.workspace);
  const lineage = await lineageOf(workspace, idOf(workspace, id, 'model', 'dataset', 'batch'), options.rows);
  print(options, lineage, () => describe(lineage));
}

const word = (label: boolean | null): string => (label === null ? '' : label ? 'good' : 'bad');

function describe({ id, origins, labels, verdicts, overrules, files, datasets, descendants }: Lineage): string {
  const labelTable = table(
    ['turn', 'seat', 'phase', 'rule set', 'label', 'rule', 'reason'],
    labels.map((row) => [row.turn, row.seat, row.phase, row.rule_set, word(row.good), row.rule, row.reason]),
  );
  const verdictTable = tableOf(verdicts, {
    turn: (row) => row.turn,
    verifier: (row) => row.verifier,
    contradiction: (row) => (row.contradiction === null ? 'unverified' : row.contradiction ? 'yes' : 'no'),
    explanation: (row) => row.explanation.replace(/\s+/g, ' ').slice(0, 100),
  });
  const datasetRows = datasets.map(({ dataset, split, rows, copies }) => [dataset, split, rows, copies]);
  const modelRows = descendants.map(({ model, parent, dataset }) => [model, parent, dataset ?? 'its own games']);
  const sections = [
    describeFiles(files),
    labels.length > 0 && `Labels\n${labelTable}`,
    verdicts.length > 0 && `Verdicts\n${verdictTable}`,
    describeOverrules(overrules),
    datasets.length > 0 && `Datasets\n${table(['dataset', 'split', 'rows', 'copies'], datasetRows)}`,
    descendants.length > 0
      ? `Models that descend from ${id}\n${table(['model', 'from', 'on'], modelRows)}`
      : `No model descends from ${id}.`,
  ];
  return [
    ...origins.flatMap((origin) => [
      describeOrigin(origin),
      describeOverrules(origin.overrules),
      describeFiles(origin.files),
    ]),
    ...sections,
  ]
    .filter(Boolean)
    .join('\n\n');
}

const describeOverrules = (overrules: Lineage['overrules']): string | false =>
  overrules.length > 0 &&
  `Overrules\n${tableOf(overrules, { turn: turnId, label: (row) => row.label ?? '', note: (row) => row.note })}`;

const describeFiles = (files: Lineage['files']): string | false =>
  files.length > 0 &&
  `Your own files, whose contents the sources view holds\n${table(
    ['setting', 'file', 'digest'],
    files.map(({ setting, file, digest }) => [setting, file ?? '(in the config)', digest]),
  )}`;

function describeOrigin(origin: Lineage['origins'][number]): string {
  const { model, parent, generation, dataset, inputs, games, sources, rows } = origin;
  if (!dataset)
    return `${model} was trained from ${parent} by GRPO, on ${counted(games, 'game')} of its own, which the episodes view lists.`;
  const { batches, rules, verifier, file } = inputs;
  const from = [
    games > 0 && `${counted(games, 'game')}${batches ? ` of ${batches.join(', ')}` : ''}`,
    file,
    rules && `the ${rules} rules`,
    verifier && `verifier ${verifier}`,
  ];
  const lines = [
    model && `${model} was trained from ${parent}.`,
    generation &&
      `In generation ${generation.generation} of ${generation.run_id} it won ${percent(generation.win_rate)} ` +
        `(${between(generation.win_rate_low, generation.win_rate_high)}), and was ${generation.promoted ? '' : 'not '}promoted.`,
    `${dataset} has training rows from ${from.filter(Boolean).join(', ') || 'files'}:`,
  ];
  const cells = (row: (typeof sources)[number] | NonNullable<typeof rows>[number]): string[] => [
    row.kind,
    word(row.label),
    row.rule ?? '',
    row.verdict ?? '',
    row.agent ?? '',
  ];
  const headings = ['kind', 'label', 'rule', 'verdict', 'agent'];
  const listing = rows
    ? table(
        ['row', 'split', ...headings, 'copies'],
        rows.map((row) => [row.row_id, row.split, ...cells(row), row.copies]),
      )
    : table(
        [...headings, 'rows', 'copies', 'for example'],
        sources.map((row) => [...cells(row), row.rows, row.copies, row.example]),
      );
  return `${printable(lines.filter(Boolean).join('\n'))}\n${listing}`;
}
