// Whether a run fits this machine's GPUs and disk. The estimates are lower bounds, so that what would fit is not refused.

import { existsSync, statfsSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { attempt, sum, sumBy } from 'es-toolkit';
import prettyBytes from 'pretty-bytes';
import { type LoadedConfig, withPlugin } from '../config/schema.js';
import { bytesIn } from '../lib/folders.js';
import { hubCache } from '../models/outline.js';
import { gpuMemory } from '../runtime/gpus.js';
import type { Workspace } from '../store/workspace.js';
import { downloadBytes, type PlannedDisk, peakOf, planDisk } from './disk-plan.js';
import { foreseeModels } from './foreseen-models.js';
import { type PlannedProcess, planGpus } from './gpu-plan.js';
import { smallestRemedy } from './remedies.js';
import type { Run } from './request.js';
import { samplePlay } from './sample-play.js';
import type { Step } from './steps.js';

/** Stands for the length of rows that do not come from play. */
const SHORT_ROW_TOKENS = 512;

export interface Fit {
  placement: PlannedProcess[];
  disk: PlannedDisk[];
  download_bytes: number;
  /** The models whose size could not be told. They count for nothing. */
  unsized: string[];
  /** Why the run would be refused here, and what to change. */
  obstacles: string[];
  /** What it may lack, if its trainings last long enough to save checkpoints. */
  warnings: string[];
}

export const gibibytes = (bytes: number): string => `${(bytes / 2 ** 30).toFixed(1)} GiB`;

/** `gpus` may be more than this machine has, to plan for another. */
export async function fitOf(workspace: Workspace, run: Run, steps: Step[], gpus: number): Promise<Fit> {
  const config = withPlugin(run.config);
  const models = await foreseeModels(workspace, run, steps);
  const shapes = steps
    .flatMap((step) => models.trainedIn(config, step).shape ?? [])
    .concat(models.given.flatMap(({ shape }) => shape ?? []));
  const isSized = gpus > 0 && shapes.length > 0;
  const tokens = isSized && run.workflow !== 'train' ? await longestTurn(config) : SHORT_ROW_TOKENS;
  const place = (planned: LoadedConfig) => planGpus(planned, steps, { visible: gpus, models, tokens });
  const [placement, disk, download_bytes] = [place(config), planDisk(config, steps, models), downloadBytes(models)];

  const obstacles = [];
  const cards = isSized ? await gpuMemory() : [];
  const shortfall = firstShortfall(placement, cards);
  if (shortfall) {
    const room = { gpus, tokens, hasExperts: shapes.some(({ hasExperts }) => hasExperts) };
    const fits = (planned: LoadedConfig) => attempt(() => !firstShortfall(place(planned), cards))[1] === true;
    obstacles.push(`${shortfall} ${advice(smallestRemedy(config, steps, room, fits))}`);
  }
  const certain = await diskShortfalls(
    workspace,
    sumBy(disk, ({ model_bytes }) => model_bytes),
    download_bytes,
  );
  const warnings = certain.length > 0 ? [] : await diskShortfalls(workspace, peakOf(disk), download_bytes);
  obstacles.push(...certain);
  const unsized = models.given.flatMap(({ shape, checkpoint }) => (shape ? [] : checkpoint));
  return { placement, disk, download_bytes, unsized, warnings, obstacles: config.check_fit === false ? [] : obstacles };
}

async function longestTurn(config: LoadedConfig): Promise<number> {
  const turns = await samplePlay(config, { self_play: 'random' });
  return Math.ceil(turns.reduce((most, turn) => Math.max(most, turn.prompt_tokens + turn.completion_tokens), 1));
}

function firstShortfall(placement: PlannedProcess[], cards: number[]): string | undefined {
  const shortfalls = placement.flatMap(({ stage, process, gpus, memory_share, memory_bytes }) => {
    const servers = placement.filter(
      (other) => other.stage === stage && !other.sleeps && other.gpus.includes(gpus[0] as number),
    );
    const card = Math.min(...gpus.map((gpu) => cards[gpu] ?? Number.POSITIVE_INFINITY));
    const room = card * (memory_share ?? 1 - sumBy(servers, (server) => server.memory_share ?? 0));
    return memory_bytes && memory_bytes > room
      ? `${stage}: the ${process} needs at least ${gibibytes(memory_bytes)} of a GPU, and would have ${gibibytes(room)}.`
      : [];
  });
  return shortfalls[0];
}

function advice(remedy: string | undefined): string {
  if (!remedy) return 'No change of settings makes the run fit: use a smaller model, or more GPUs.';
  const rate = remedy.includes('.lora.')
    ? '\nLoRA needs a higher learning_rate, so remove any that the config sets.'
    : '';
  return `The smallest change with which the whole run fits is:\n  ${remedy}${rate}`;
}

const nearestExisting = (path: string): string => (existsSync(path) ? path : nearestExisting(dirname(path)));

async function diskShortfalls(workspace: Workspace, peak: number, download: number): Promise<string[]> {
  const [root, cache] = [workspace.root, hubCache()].map((path) => nearestExisting(resolve(path))) as [string, string];
  const freeAt = (path: string): number => {
    const { bavail, bsize, blocks } = statfsSync(path);
    // Some network file systems give no size.
    return blocks > 0 ? bavail * bsize : Number.POSITIVE_INFINITY;
  };
  if (download > freeAt(cache))
    return [
      `Its models take ${prettyBytes(download)} to download, and the disk of ${cache} has ${prettyBytes(freeAt(cache))} free. Set HF_HOME to a folder on a larger one.`,
    ];
  const needed = peak + (statSync(root).dev === statSync(cache).dev ? download : 0);
  if (needed <= freeAt(root)) return [];
  // A run that is resumed or repeated has some of its work on the disk already.
  const stored = sum(await Promise.all(['models', 'training', 'games'].map((name) => bytesIn(workspace.path(name)))));
  if (needed <= freeAt(root) + stored) return [];
  return [
    `The run needs about ${prettyBytes(needed)} of disk, and that of ${root} has ${prettyBytes(freeAt(root))} free. Free ${prettyBytes(needed - freeAt(root))}, or give --workspace a folder on a larger one.`,
  ];
}
