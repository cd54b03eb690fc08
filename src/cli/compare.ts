import { writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { uniq } from 'es-toolkit';
import { InputError } from '../lib/errors.js';
import { intoNewFolder } from '../lib/new-folder.js';
import { compareRuns, type RunComparison } from '../runs/comparison/compare.js';
import { forestPlot } from '../runs/comparison/forest-plot.js';
import { asCsv, asLatex, asMarkdown } from '../runs/comparison/formats.js';
import { headlineOf } from '../runs/comparison/presentation.js';
import { readRuns } from '../runs/history.js';
import { isSweep } from '../runs/sweep-runs.js';
import { Workspace } from '../store/workspace.js';
import { comparisonTable } from './comparisons.js';
import { type Options, print } from './options.js';
import { say } from './progress.js';

interface CompareOptions extends Options {
  baseline?: string;
  metric?: string[];
  out?: string;
}

export async function showComparison(named: string[], options: CompareOptions): Promise<void> {
  const workspace = Workspace.open(options.workspace);
  const ids = named.length > 0 ? named : [latestSweep(workspace)];
  const whole = await compareRuns(workspace, ids, options.baseline);
  if (whole.metrics.length === 0)
    throw new InputError(['None of these runs has a result yet.', ...whole.caveats].join('\n'));
  const comparison = options.metric ? narrowed(whole, options.metric) : whole;
  if (options.out)
    await writeFiles(comparison, options.metric ? comparison.metrics : headlineOf(whole.metrics), resolve(options.out));
  print(options, comparison, () => comparisonTable(comparison));
}

function latestSweep(workspace: Workspace): string {
  const sweep = readRuns(workspace).findLast(isSweep);
  if (!sweep)
    throw new InputError(`${workspace.root} has no sweep: start one with makto sweep, or name the runs to compare`);
  return sweep.id;
}

function narrowed(comparison: RunComparison, wanted: string[]): RunComparison {
  const known = uniq(comparison.metrics.map(({ metric }) => metric));
  const unknown = wanted.find((metric) => !known.includes(metric));
  if (unknown) throw new InputError(`--metric: there is no "${unknown}"; choose from ${known.join(', ')}`);
  return { ...comparison, metrics: comparison.metrics.filter(({ metric }) => wanted.includes(metric)) };
}

async function writeFiles(comparison: RunComparison, plotted: RunComparison['metrics'], out: string): Promise<void> {
  const [plot, { parseHTML }] = await Promise.all([import('@observablehq/plot'), import('linkedom')]);
  const svg = plot.plot({
    ...forestPlot(plot, plotted, comparison.baseline),
    document: parseHTML('<html></html>').document,
  });
  svg.setAttribute('xmlns', 'http://www.w3.org/2000/svg');
  const files = {
    'comparison.md': asMarkdown(comparison),
    'comparison.tex': asLatex(comparison),
    'comparison.csv': asCsv(comparison),
    'comparison.svg': svg.outerHTML,
  };
  await intoNewFolder(out, () =>
    Promise.all(Object.entries(files).map(([name, text]) => writeFile(join(out, name), text))),
  );
  say(`Wrote ${Object.keys(files).join(', ')} to ${out}.`);
}
