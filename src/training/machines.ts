// One training on several machines. The lead is machine 0, and each helper takes one of the other places.

import { readFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Busy, RunStopped } from '../lib/errors.js';
import { writeJson } from '../lib/json.js';
import { localAddressFor } from '../lib/network.js';
import { freePort } from '../lib/ports.js';
import { placeTrainer } from '../models/placement.js';
import { type Model, onThisMachine } from '../models/resolve.js';
import { holdGpus, visibleGpus } from '../runtime/gpus.js';
import { type StageContext, stillWaiting } from '../stage/context.js';
import type { Help, Team, Terms } from '../stage/crew.js';
import { type Launch, launchTrainer, type OnProgress, type TrainerResult, type Watched } from './launch.js';
import type { TrainerSettings } from './trainer-settings.js';

export interface RankTerms extends Terms {
  kind: 'rank';
  helpers: number;
  objective: string;
  settings: Pick<TrainerSettings, 'device' | 'gpus' | 'processes'>;
  /** Those whose folders the job file names. */
  models: Model[];
  master: { address: string; port: number };
}

/** When a rank stops, the others are given this long to say why by themselves. */
const LAST_WORDS_MS = 5000;
/** Longer than Temporal takes to notice that a worker has died. */
const PATIENCE_MS = 40_000;

async function launchOf(machine: number, { helpers, master }: RankTerms, placed: Pick<Launch, 'gpus' | 'processes'>) {
  const own = await localAddressFor(master.address);
  const [card] =
    Object.entries(networkInterfaces()).find(([, all]) => all?.some(({ address }) => address === own)) ?? [];
  const place = ['--nnodes', helpers + 1, '--node-rank', machine];
  return {
    ...placed,
    torchrun_args: [...place, '--master-addr', master.address, '--master-port', master.port].map(String),
    // Left to itself, Gloo listens where the host's name points, which is often loopback.
    env: card ? { GLOO_SOCKET_IFNAME: process.env.GLOO_SOCKET_IFNAME ?? card } : undefined,
  };
}

type Training = Pick<RankTerms, 'objective' | 'models'> & { folder: string; settings: TrainerSettings };

/** If a machine is lost, this throws, and the stage's next attempt goes on from the last checkpoint. */
export async function trainOnMachines(
  context: StageContext,
  { objective, folder, settings, models }: Training,
  watched: Watched,
): Promise<TrainerResult> {
  const { crew, workspace, report, signal, config } = context;
  const helpers = (settings.machines ?? 1) - 1;
  if (!crew)
    throw new RunStopped(`${objective}.machines needs makto worker on each machine, and a server in TEMPORAL_ADDRESS.`);
  // Two trainings that each held one machine would wait for each other for ever.
  await using _turn = await workspace.lock('machines', () =>
    stillWaiting(context, 'Waiting for another training on several machines.'),
  );
  const visible = await visibleGpus();
  const placed = placeTrainer(objective, settings, visible.length);
  await using _gpus = await holdGpus(context, visible, placed.gpus);
  const terms: RankTerms = {
    kind: 'rank',
    device: placed.gpus.length > 0 ? 'gpu' : 'cpu',
    ...{ helpers, objective, settings, models },
    master: { address: await crew.ownAddress(), port: await freePort() },
  };
  await using team = await crew.invite(config, terms);
  await team.untilComplete(signal);
  report.note(`Training on ${helpers + 1} machines, which meet at ${terms.master.address}:${terms.master.port}.`);
  const launch = await launchOf(0, terms, placed);
  return await watched((onProgress) => leadRanks(context, team, { objective, folder }, launch, onProgress));
}

async function leadRanks(
  context: StageContext,
  team: Team,
  { objective, folder }: Pick<Training, 'objective' | 'folder'>,
  launch: Launch,
  onProgress: OnProgress,
): Promise<TrainerResult> {
  const { signal } = context;
  const [giveUp, over] = [new AbortController(), new AbortController()];
  const here = { ...context, signal: AbortSignal.any([signal, giveUp.signal]) };
  const own = launchTrainer(here, join(folder, 'job.json'), `train-${objective}`, launch, onProgress);
  const others = team.oneEach(folder, over.signal).catch((lost: Error) => [lost]);
  // A rank whose peer has gone may wait in a collective for an hour.
  others.then(([error]) => error && setTimeout(() => giveUp.abort(error), LAST_WORDS_MS).unref());
  try {
    return await own;
  } catch (error) {
    if (signal.aborted || !(error instanceof RunStopped)) throw error;
    // This rank's exception may be only that of a broken connection. The cause is then another rank's.
    const errors = await Promise.race([others, sleep(PATIENCE_MS, [], { ref: false })]);
    throw errors.find((each) => !(each instanceof RunStopped)) ?? error;
  } finally {
    await Promise.race([others, sleep(LAST_WORDS_MS, [], { ref: false })]);
    over.abort();
  }
}

/** Takes this worker's GPUs for another's training. */
export async function helpAsRank(context: StageContext, terms: RankTerms): Promise<Help | undefined> {
  const visible = await visibleGpus();
  const placed = placeTrainer(terms.objective, terms.settings, visible.length);
  if ((placed.gpus.length > 0 ? 'gpu' : 'cpu') !== terms.device) return undefined;
  const folders = new Map<unknown, string>();
  for (const model of terms.models) folders.set(model.folder, (await onThisMachine(context, model)).folder);
  const gpus = await holdGpus(context, visible, placed.gpus, () => {
    throw new Busy('Its GPUs are in use.');
  });
  return {
    async take({ folder, shard }, { signal }) {
      const [machine, job] = [shard + 1, readFileSync(join(folder, 'job.json'), 'utf8')];
      const jobFile = join(folder, `job-${machine}.json`);
      writeJson(
        jobFile,
        JSON.parse(job, (_key, value) => folders.get(value) ?? value),
      );
      const launch = await launchOf(machine, terms, placed);
      await launchTrainer({ ...context, signal }, jobFile, `train-${terms.objective}-${machine}`, launch);
    },
    [Symbol.asyncDispose]: () => gpus[Symbol.asyncDispose](),
  };
}
