import { onlyGpus, visibleGpus } from '../runtime/gpus.js';
import { type NativeProgress, runNative } from '../runtime/native.js';
import type { StageContext } from '../stage/context.js';

/** For the step under way and a checkpoint of a large model. Whoever sent the SIGTERM may allow less. */
const GRACE_MS = 1_800_000;

export interface Launch {
  /** The caller holds them. */
  gpus: number[];
  processes: number;
  torchrun_args: string[];
  env?: Record<string, string>;
}

/** A trainer that pauses for a checkpoint to play says at which step. */
export type TrainerResult = { awaiting_play: number } | undefined;

export type OnProgress = (progress: NativeProgress) => void;

/** Follows a trainer from the moment that it has all it waits for. */
export type Watched = (launch: (onProgress: OnProgress) => Promise<TrainerResult>) => Promise<TrainerResult>;

/** Runs this machine's processes of a trainer. Several go through torchrun. */
export async function launchTrainer(
  context: StageContext,
  jobFile: string,
  logName: string,
  { gpus, processes, torchrun_args, env }: Launch,
  onProgress?: OnProgress,
): Promise<TrainerResult> {
  const rendezvous = torchrun_args.length > 0 ? torchrun_args : ['--standalone'];
  const torchrun = ['-m', 'makto_native.train.launch', '--nproc-per-node', String(processes), ...rendezvous];
  const launcher = processes > 1 || torchrun_args.length > 0 ? torchrun : [];
  return await runNative(context, [...launcher, '-m', 'makto_native.train', jobFile], logName, {
    env: { ...env, ...onlyGpus(await visibleGpus(), gpus) },
    graceMs: GRACE_MS,
    onProgress,
  });
}
