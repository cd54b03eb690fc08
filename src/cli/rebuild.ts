import { omit, pick } from 'es-toolkit';
import { requireDataset } from '../datasets/dataset.js';
import { InputError } from '../lib/errors.js';
import { readEntries } from '../lib/lines.js';
import { readRuns } from '../runs/history.js';
import type { LogEntry } from '../stage/log.js';
import { logFile } from '../stage/run-files.js';
import { idOf } from '../store/names.js';
import { Workspace } from '../store/workspace.js';
import { given, type Options } from './options.js';
import { requestFor, startRun } from './start.js';

/** Runs the stage that built a dataset again, under the config of the run that did. */
export async function rebuildDataset(reference: string, options: Options): Promise<void> {
  const workspace = Workspace.open(options.workspace);
  const { dataset, inputs } = requireDataset(workspace, idOf(workspace, reference, 'dataset'));
  if (inputs.file) throw new InputError(`${dataset} was made from a file of rows, which no overrule changes`);
  const objective = dataset.split('-')[0];
  const announces = (entry: LogEntry): boolean =>
    entry.stage === `${objective} rows` && 'message' in entry && entry.message.includes(dataset);
  const origin = readRuns(workspace).find(({ id }) => readEntries<LogEntry>(logFile(workspace, id)).some(announces));
  if (!origin)
    throw new InputError(`The run that built ${dataset} is gone. Use makto dataset ${objective} with its config.`);

  const { config, config_name, outcome } = origin;
  const made = outcome?.status === 'finished' ? (outcome.result as { sft_model?: string }) : {};
  // The run's own names, such as champion, may have stood for another model by its end.
  const agents = inputs.agents?.length ? inputs.agents : undefined;
  const flags = {
    [`${objective === 'sft' ? 'sft' : 'kto'}_dataset.agents`]: agents,
    'use.sft_model': agents && (config.use.sft_model ?? made.sft_model),
  };
  const request = { config: { ...omit(config, ['sweep']), generations: null }, config_name, objective };
  await startRun(
    await requestFor('dataset', options, given({ ...request, ...pick(inputs, ['batches']) }), flags),
    options,
  );
}
