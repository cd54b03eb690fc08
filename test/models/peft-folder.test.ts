import { appendFileSync, cpSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { anchorModel } from '../../src/config/paths.js';
import { adoptDataset } from '../../src/datasets/adopt.js';
import { packagePath } from '../../src/lib/package.js';
import { checkModel } from '../../src/models/check.js';
import { resolveModel } from '../../src/models/resolve.js';
import { weightsAsTrained } from '../../src/models/vllm-weights.js';
import { nativePython } from '../../src/runtime/python.js';
import { train } from '../../src/training/train.js';
import { jsonLines, scratch, stageContext, writeFile } from '../support/workspace.js';

const SAVE = `
import os, sys
from peft import LoraConfig, get_peft_model
from tests.train.support import byte_tokenizer, tiny_model
os.chdir(sys.argv[1])
model = tiny_model()
model.save_pretrained("base")
byte_tokenizer().save_pretrained("base")
model.name_or_path = "base"
get_peft_model(model, LoraConfig(init_lora_weights=False)).save_pretrained("out/lora", save_embedding_layers=False)`;

test('a folder that PEFT saved is a model, whose identity follows from the adapter and its base', async () => {
  const [folder, context] = [scratch(), stageContext({ sft: { max_steps: 1, device: 'cpu' } })];
  await execa(await nativePython({ note() {} }), ['-c', SAVE, folder], { cwd: packagePath('native') });
  const adapter = anchorModel('out/lora', folder);
  expect(existsSync(join(adapter, 'config.json'))).toBe(false);

  expect(await checkModel(context, adapter, {})).toEqual({ reasons_first: false });
  const model = await resolveModel(context, adapter);
  expect(await weightsAsTrained(model)).toEqual({ folder: model.folder, dtype: 'float32' });
  const rows = writeFile('rows.jsonl', jsonLines([{ prompt: 'Q', completion: 'A' }]));
  const { dataset } = await adoptDataset(context, 'sft', rows);
  expect(await train(context, { objective: 'sft', dataset, base: adapter })).toMatchObject({ parent: model.name });

  const weightsAfter = async (changed) => {
    const copy = scratch();
    cpSync(folder, copy, { recursive: true });
    if (changed) appendFileSync(join(copy, changed), '\n');
    return (await resolveModel(context, join(copy, 'out/lora'))).checksum;
  };
  expect(await weightsAfter()).toBe(model.checksum);
  for (const changed of ['base/config.json', 'out/lora/adapter_config.json'])
    expect(await weightsAfter(changed)).not.toBe(model.checksum);
}, 600_000);

test.each([
  [null, 'base_model_name_or_path: expected the folder or Hugging Face id of the base model'],
  ['/no/such/base', 'base_model_name_or_path: "/no/such/base" is not'],
])('an adapter whose base is %j is refused by that field', (base_model_name_or_path, message) => {
  const folder = scratch();
  const config = writeFile('adapter_config.json', { base_model_name_or_path }, folder);
  return expect(resolveModel(stageContext(), folder)).rejects.toThrow(`${config}: ${message}`);
});
