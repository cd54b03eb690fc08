// Checks vLLM on the first GPU. `[CHECK…]`

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { visibleGpus } from '../../src/runtime/gpus.js';
import { checkServing, SERVING_CHECKS } from './checks.js';

const names = (
  process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SERVING_CHECKS)
) as (keyof typeof SERVING_CHECKS)[];
const [card] = await visibleGpus();
if (!card) throw new Error('nvidia-smi finds no GPU. Without one, npm run test:vllm runs these checks.');

const root = mkdtempSync(join(tmpdir(), 'makto-serving-'));
const checks: Record<string, { failures: string[] }> = {};
for (const name of names) {
  checks[name] = await checkServing(name, root, { CUDA_VISIBLE_DEVICES: card });
  const { failures } = checks[name];
  console.log(`${name} ${failures.length > 0 ? `FAILED: ${failures.join('; ')}` : 'passed'}`);
}
const failed = names.filter((name) => checks[name]?.failures.length);
process.exitCode = Number(failed.length > 0);
if (process.exitCode) console.error(`The workspace is in ${root}`);
else rmSync(root, { recursive: true });
console.log(JSON.stringify({ failed, checks }));
