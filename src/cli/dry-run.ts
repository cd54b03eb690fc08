import { groupBy, sumBy, uniq } from 'es-toolkit';
import prettyBytes from 'pretty-bytes';
import { withPlugin } from '../config/schema.js';
import { describePower } from '../evaluation/power.js';
import { count, counted, money, percent } from '../lib/figures.js';
import { peakOf } from '../runs/disk-plan.js';
import { type Estimate, estimateRun } from '../runs/estimate.js';
import { gibibytes } from '../runs/fit.js';
import { checkPipeline } from '../runs/preflight.js';
import type { Run } from '../runs/request.js';
import { isSweep, runsOf } from '../runs/sweep-runs.js';
import type { Workspace } from '../store/workspace.js';
import { type Options, print } from './options.js';
import { say } from './progress.js';
import { tableOf } from './tables.js';

export async function dryRun(workspace: Workspace, run: Run, options: Options): Promise<void> {
  const runs: Run[] = isSweep(run) ? runsOf(run).slice(0, run.args.variants.length) : [run];
  for (const each of runs) {
    await withPlugin(each.config).plugin.install?.({ note: say });
    if (each.workflow === 'makto') await checkPipeline(workspace, each);
  }
  const compares = ['makto', 'sweep', 'evaluate', 'tournament'].includes(run.workflow);
  const power = compares && uniq(runs.map(({ config }) => describePower(config.evaluation.pairs))).join('\n');
  const sweep =
    isSweep(run) &&
    `${counted(runsOf(run).length, 'run')}: ${run.args.variants.map(({ name }) => `"${name}"`).join(', ')}, each on seed ${run.args.seeds.join(', ')}. Stages that they share are counted once. How well the variants are told apart depends above all on the number of seeds.`;
  const estimate = await estimateRun(workspace, run);
  print(options, estimate, () =>
    [
      sweep,
      costs(estimate),
      power,
      placement(estimate),
      disk(estimate),
      unsized(estimate),
      ...estimate.warnings,
      obstacles(estimate),
      'This was a dry run: nothing was started.',
    ]
      .filter(Boolean)
      .join('\n\n'),
  );
}

function costs({ stages, calls, tokens, dollars, exceeds }: Estimate): string {
  if (stages.length === 0) return 'No model would be called.';
  const unpriced = [...new Set(stages.filter((line) => line.dollars === null).map(({ agent }) => agent))];
  return [
    tableOf(stages, {
      stage: (row) => row.stage,
      agent: (row) => row.agent,
      calls: (row) => count(row.calls),
      'prompt tokens': (row) => count(row.prompt_tokens),
      'completion tokens': (row) => count(row.completion_tokens),
      cost: (row) => money(row.dollars),
    }),
    `About ${count(calls)} calls, ${count(tokens)} tokens and ${money(dollars)}${unpriced.length > 0 ? `, not counting ${unpriced.join(', ')}, with no price` : ''}.`,
    'That is from scripted games with texts of a usual length. It leaves out retries and thinking, and assumes that no work is stored yet.',
    ...exceeds.map((limit) => `The run would probably stop at --${limit.replaceAll('_', '-')}.`),
  ].join('\n');
}

function placement({ placement, gpus: { visible, planned_for } }: Estimate): string {
  if (placement.length === 0) return '';
  const processes = tableOf(placement, {
    stage: (row) => row.stage,
    process: (row) => row.process,
    'runs on': ({ gpus }) => (gpus.length > 0 ? `GPU ${gpus.join(', ')}` : 'CPU'),
    'of its memory': ({ memory_share }) => (memory_share === null ? '' : percent(memory_share, 0)),
    'needs at least': ({ gpus, memory_bytes }) =>
      memory_bytes ? gibibytes(memory_bytes) : gpus.length > 0 ? 'unknown' : '',
  });
  if (visible >= planned_for) return processes;
  return `${processes}\nNo GPU is visible here, so this is for the ${planned_for} that the config needs at least.`;
}

function disk({ disk, download_bytes }: Estimate): string {
  if (disk.length === 0) return '';
  const stages = Object.entries(groupBy(disk, ({ stage }) => stage));
  const download = download_bytes > 0 ? `, besides ${prettyBytes(download_bytes)} of models to download` : '';
  return [
    tableOf(stages, {
      stage: ([stage]) => stage,
      'leaves on disk': ([, runs]) => prettyBytes(sumBy(runs, (run) => run.kept_bytes)),
      'takes meanwhile': ([, runs]) => prettyBytes(peakOf(runs)),
    }),
    `The workspace would grow by ${prettyBytes(peakOf(disk))} at its fullest${download}.`,
  ].join('\n');
}

const unsized = ({ unsized }: Estimate): string =>
  unsized
    .map(
      (model) =>
        `The memory and disk for ${model} are not counted: its config.json cannot be read, or is of another kind of model than makto can size.`,
    )
    .join('\n');

const obstacles = ({ obstacles }: Estimate): string =>
  obstacles.length > 0 ? ['On this machine, the run would be refused.', ...obstacles].join('\n') : '';
