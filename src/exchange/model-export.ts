import { constants } from 'node:fs';
import { copyFile, readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { OPERATIONAL } from '../agents/spec.js';
import type { Dataset } from '../datasets/dataset.js';
import { InputError } from '../lib/errors.js';
import { ancestryOf, type TrainedModel } from '../models/ancestry.js';
import type { Row } from '../store/tables.js';
import type { Workspace } from '../store/workspace.js';
import { code, table } from './markdown.js';

/** Names the game whose prompts have some wording. */
type GameOfWording = (wording: string | undefined) => { name: string; title?: string };

const OUR_RECORDS = ['manifest.json', 'report.json', 'metrics.jsonl'];

/** Writes a trained checkpoint, with any adapter merged in, and a model card. */
export async function exportModel(
  workspace: Workspace,
  model: string,
  out: string,
  gameOfWording: GameOfWording,
): Promise<void> {
  const ancestry = ancestryOf(workspace, model);
  if (ancestry.length === 0)
    throw new InputError(`${workspace.root} has no trained model "${model}": makto models lists them`);
  if (!workspace.manifest('models', model)) throw new InputError(`makto gc has freed the weights of ${model}`);
  const folder = workspace.path('models', model);
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    if (entry.isFile() && !OUR_RECORDS.includes(entry.name))
      await copyFile(join(folder, entry.name), join(out, entry.name), constants.COPYFILE_FICLONE);
  }
  await writeFile(join(out, 'README.md'), await modelCard(workspace, ancestry, gameOfWording));
}

const percent = (share: number | null): string => (share === null ? '–' : (100 * share).toFixed(1));
async function modelCard(
  workspace: Workspace,
  ancestry: TrainedModel[],
  gameOfWording: GameOfWording,
): Promise<string> {
  const { model, wordings, settings } = ancestry[0] as TrainedModel;
  const { parent: base } = ancestry.at(-1) as TrainedModel;
  const game = gameOfWording(wordings[0]);
  const header = {
    library_name: 'transformers',
    pipeline_tag: 'text-generation',
    ...(base.includes('/') && { base_model: base }),
    tags: ['makto', game.name, ...new Set(ancestry.map(({ objective }) => objective))],
  };
  const stages = ancestry
    .toReversed()
    .map(({ objective, parent, dataset, report }) => [
      objective.toUpperCase(),
      code(parent),
      dataset ? code(dataset) : 'its own games',
      workspace.manifest<Dataset>('datasets', dataset ?? '')?.train_rows ?? '–',
      report.steps,
    ]);
  const evaluations = await workspace.query<Row<'evaluations'>>(
    `FROM evaluations WHERE candidate = $model
     QUALIFY row_number() OVER (PARTITION BY baseline, metric ORDER BY evaluated_at DESC) = 1 ORDER BY baseline, metric <> 'win_rate', metric`,
    { model },
  );
  const results = evaluations.map(({ baseline, metric, value, baseline_value, diff_low, diff_high, n }) => [
    code(baseline),
    code(metric),
    percent(value),
    percent(baseline_value),
    diff_low === null ? '–' : `${percent(diff_low)} to ${percent(diff_high)}`,
    n,
  ]);
  const recipe = Object.entries(settings).filter(
    ([key, value]) => value !== null && !OPERATIONAL.some((other) => other === key),
  );
  return [
    `---\n${stringify(header)}---`,
    `# ${model}`,
    `A model that plays ${game.title ?? code(game.name)}, trained with makto from ${code(base)}, whose licence applies to it.` +
      (wordings.length > 0 ? ` It expects makto's prompts in the ${wordings.map(code).join(' or ')} wording.` : '') +
      ' It was trained to win a game, which may reward bluffing, and has not been tested for any other use.',
    '## Training',
    table(['Stage', 'From', 'Dataset', 'Rows', 'Steps'], stages),
    `The last stage's settings:\n\n\`\`\`yaml\n${stringify(Object.fromEntries(recipe))}\`\`\``,
    '## Evaluation',
    results.length > 0
      ? table(['Against', 'Metric', 'This model, %', 'Baseline, %', 'Difference, 95% interval', 'Deals'], results)
      : 'It has not been evaluated.',
  ]
    .join('\n\n')
    .concat('\n');
}
