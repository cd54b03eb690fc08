// Workers in network namespaces share a workspace and a Temporal server. `[speed] [faults] [ranks]`

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { separateTemporal, withinNamespaces } from '../support/processes.js';
import { faults, speed } from './battles.js';
import { layCables, TEMPORAL } from './lab.js';
import { ranks } from './ranks.js';

const PARTS = { speed, faults, ranks };
const names = (process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS)) as (keyof typeof PARTS)[];

if (!(await withinNamespaces(['--mount', '--net'])))
  throw new Error('This needs Linux with user namespaces, and iproute2');
await layCables();

const root = mkdtempSync(join(tmpdir(), 'makto-machines-'));
const { server } = await separateTemporal(
  TEMPORAL.TEMPORAL_ADDRESS,
  join(root, 'temporal.db'),
  TEMPORAL.TEMPORAL_NAMESPACE,
);
const results: Record<string, { passed: boolean }> = {};
try {
  for (const name of names) {
    results[name] = await PARTS[name](root);
    console.error(name, results[name]);
  }
} finally {
  server.kill('SIGKILL');
}
process.exitCode = Number(!Object.values(results).every(({ passed }) => passed));
if (process.exitCode) console.error(`The workspaces are in ${root}`);
else rmSync(root, { recursive: true });
console.log(JSON.stringify(results));
