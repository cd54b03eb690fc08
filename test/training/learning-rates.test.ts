import { execa } from 'execa';
import { expect, test } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { packagePath } from '../../src/lib/package.js';
import { nativePython } from '../../src/runtime/python.js';
import { writeFile } from '../support/workspace.js';

const configOf = (objective, settings) =>
  loadConfig({ [objective]: { ...settings, ...(objective === 'grpo' && { opponent: 'random' }) } })[objective];

test.each([
  ['sft', null, 2e-5],
  ['sft', {}, 2e-4],
  ['kto', null, 1e-6],
  ['kto', {}, 1e-5],
  ['dpo', null, 1e-6],
  ['dpo', {}, 1e-5],
  ['grpo', null, 1e-6],
  ['grpo', {}, 1e-5],
])('%s with lora %j learns at %d, from a config as from a job file', async (objective, lora, rate) => {
  expect(configOf(objective, { lora }).learning_rate).toBe(rate);
  expect(configOf(objective, { lora, learning_rate: 0.5 }).learning_rate).toBe(0.5);

  const online = objective === 'grpo' ? { weights: 'weights', updates: 1 } : null;
  const job = { objective, model: 'm', train: 't', output: 'o', work_dir: 'w', settings: { lora }, online };
  const program = `import pathlib, sys
from makto_native.train.job import read_job
print(read_job(pathlib.Path(sys.argv[1])).settings.learning_rate)`;
  const { stdout } = await execa(await nativePython({ note() {} }), ['-c', program, writeFile('job.json', job)], {
    cwd: packagePath('native'),
  });
  expect(Number(stdout)).toBe(rate);
});
