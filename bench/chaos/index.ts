// Runs the whole pipeline under random faults, and holds its results to an undisturbed run's. `[FAULTS] [SEED] [GAMES]`

import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { countBy, groupBy, sortBy, sumBy } from 'es-toolkit';
import { execa } from 'execa';
import { Random } from '../../src/games/random.js';
import { readEntries } from '../../src/lib/lines.js';
import { freePort } from '../../src/lib/ports.js';
import type { LogEntry } from '../../src/stage/log.js';
import { logFile } from '../../src/stage/run-files.js';
import { Workspace } from '../../src/store/workspace.js';
import { findWorker } from '../../src/temporal/presence.js';
import { makto, rounded } from '../support/command.js';
import { PaidEndpoint } from '../support/endpoint.js';
import { differences, pipelineWith, resultsIn } from '../support/pipeline.js';
import { until, withinNamespaces } from '../support/processes.js';
import { repeatsIn } from '../support/repeats.js';
import { Deployment } from './deployment.js';
import { FAULTS, type Scene } from './faults.js';

const [wanted = 108, seed = 1, games = 80] = process.argv.slice(2).map(Number);

const ownDisk = await withinNamespaces(['--mount']);
const root = mkdtempSync(join(tmpdir(), 'makto-chaos-'));
const disk = join(root, 'disk');
mkdirSync(disk);
if (ownDisk) await execa('mount', ['-t', 'tmpfs', '-o', 'size=128m', 'chaos', disk]);
else console.error('There are no user namespaces here to make a small disk in, so none is filled.');

using endpoint = new PaidEndpoint(100);
const pipeline = pipelineWith({ ...(await endpoint.listen('127.0.0.1')), api_key_env: 'BENCH_KEY' }, games);
process.env.BENCH_KEY = 'bench-command';
const random = new Random(seed);
const struck: string[] = [];
const interrupts: number[] = [];
const kinds = Object.keys(FAULTS).length - Number(!ownDisk);

/** At random moments, the rarest fault so far of those that have something to strike. */
async function torment(scene: Scene, over: () => boolean): Promise<void> {
  for (; !over() && struck.length < wanted; await sleep(random.below(5000))) {
    const counts = countBy(struck, (name) => name);
    // Some faults can strike at any time, and would use up the count before the others had their chance.
    const most = Math.min(Math.floor(struck.length / kinds) + 2, Math.ceil(wanted / kinds));
    const names = sortBy(
      random.shuffled(Object.keys(FAULTS)).map((name) => ({ name, count: counts[name] ?? 0 })),
      ['count'],
    );
    for (const { name } of names.filter(({ count }) => count < most)) {
      const strike = await FAULTS[name]?.(scene);
      if (!strike) continue;
      console.error(`${new Date().toISOString()} ${struck.push(name)}: ${name}`);
      await strike();
      break;
    }
  }
}

function attemptStarts({ workspace, run }: Deployment): number[] {
  const log = readEntries<LogEntry>(logFile(Workspace.open(workspace), run?.id ?? ''));
  return log.filter(({ level }) => level === 'start').map(({ time }) => Date.parse(time));
}

async function disturbedRun(round: number) {
  const [workspace, folder] = [join(disk, String(round)), join(root, String(round))];
  mkdirSync(folder);
  endpoint.answers = [];
  await using deployment = new Deployment(workspace, `127.0.0.1:${await freePort()}`, folder, ownDisk);
  await deployment.start();
  await until(async () => Boolean(await findWorker(Workspace.open(workspace))), 'a worker');
  let over = false;
  const carried = deployment.carry(pipeline).finally(() => {
    over = true;
  });
  const faults = until(() => Boolean(deployment.run), 'the run').then(() =>
    torment({ deployment, endpoint, random, ownDisk, interrupts }, () => over),
  );
  await Promise.all([carried, faults]);
  for (const stop of deployment.stops) console.error(`Resumed after: …${stop}`);
  const bySecond = Object.values(groupBy(endpoint.answers, ({ at }) => Math.floor(at / 1000)));
  const atOnce = Math.max(...bySecond.map((answers) => new Set(answers.map(({ caller }) => caller)).size));
  return {
    atOnce,
    results: await resultsIn(workspace),
    resumes: deployment.stops.length,
    ...repeatsIn(endpoint.answers, attemptStarts(deployment)),
  };
}

await makto(join(root, 'calm'), pipeline);
const [calm, calls] = [await resultsIn(join(root, 'calm')), endpoint.answers.length];
const runs = [];
while (struck.length < wanted) runs.push(await disturbedRun(runs.length + 1));

const differing = [...new Set(runs.flatMap(({ results }) => differences(calm, results)))];
const [repeated, lost] = [sumBy(runs, (run) => run.repeated), sumBy(runs, (run) => run.lost)];
if (differing.length + lost > 0) {
  if (ownDisk) await execa('cp', ['-r', disk, `${disk}-copy`]);
  console.error(`The workspaces and logs are in ${root}`);
  process.exitCode = 1;
} else {
  if (ownDisk) await execa('umount', ['--lazy', disk]);
  rmSync(root, { recursive: true });
}
console.table(countBy(struck, (name) => name));
console.log(
  JSON.stringify({
    faults: struck.length,
    kinds: new Set(struck).size,
    runs: runs.length,
    most_workers_at_once: Math.max(...runs.map(({ atOnce }) => atOnce)),
    resumes: sumBy(runs, (run) => run.resumes),
    differing,
    answers_lost: lost,
    answers_repeated: repeated,
    slowest_interrupt_s: rounded(Math.max(0, ...interrupts)),
    ratio: rounded(1 + repeated / (calls * runs.length), 4),
  }),
);
