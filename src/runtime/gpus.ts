import { hostname } from 'node:os';
import { execa } from 'execa';
import { digest } from '../lib/digest.js';
import { type StageContext, stillWaiting } from '../stage/context.js';

/** The GPUs that this process may use, named as `CUDA_VISIBLE_DEVICES` names them. */
export async function visibleGpus(): Promise<string[]> {
  const { stdout = '', failed } = await execa('nvidia-smi', ['--query-gpu=index', '--format=csv,noheader'], {
    reject: false,
  });
  if (failed) return [];
  return (process.env.CUDA_VISIBLE_DEVICES ?? stdout).split(/[\s,]+/).filter((gpu) => gpu !== '' && gpu !== '-1');
}

/** The GPUs for a stage. One that `wantsGpus` and finds none moves to a worker that has some, if there is one. */
export async function gpusFor({ crew }: StageContext, wantsGpus: boolean): Promise<string[]> {
  const visible = await visibleGpus();
  if (wantsGpus && visible.length === 0) await crew?.moveToGpus();
  return visible;
}

/** The bytes of each visible GPU, or infinity where that cannot be told. */
export async function gpuMemory(): Promise<number[]> {
  const query = ['--query-gpu=index,uuid,memory.total', '--format=csv,noheader,nounits'];
  const { stdout = '' } = await execa('nvidia-smi', query, { reject: false });
  const cards = stdout.split('\n').map((line) => line.split(/,\s*/));
  return (await visibleGpus()).map((name) => {
    const mebibytes = cards.find(([index, uuid]) => name === index || uuid?.startsWith(name))?.[2];
    return Number(mebibytes) * 2 ** 20 || Number.POSITIVE_INFINITY;
  });
}

/** The environment that shows a child just these of the visible GPUs. */
export const onlyGpus = (visible: string[], gpus: number[]): Record<string, string> =>
  gpus.length > 0 ? { CUDA_VISIBLE_DEVICES: gpus.map((gpu) => visible[gpu]).join(',') } : {};

/** Waits until no other stage on this workspace and machine is serving or training on some GPUs, and keeps them. */
export async function holdGpus(
  context: StageContext,
  visible: string[],
  gpus: number[],
  whileTaken = (name: string): void => stillWaiting(context, `Waiting for GPU ${name}, which another run is using.`),
): Promise<AsyncDisposable> {
  const held: AsyncDisposable[] = [];
  const releaseAll = async (): Promise<void> => {
    for (const lock of held) await lock[Symbol.asyncDispose]();
  };
  try {
    // Locks are always taken in the same order, to avoid a deadlock.
    for (const name of [...new Set(gpus.map((gpu) => visible[gpu]))].sort()) {
      held.push(await context.workspace.lock(`gpu-${digest(hostname(), name)}`, () => whileTaken(name as string)));
    }
  } catch (error) {
    await releaseAll();
    throw error;
  }
  return { [Symbol.asyncDispose]: releaseAll };
}
