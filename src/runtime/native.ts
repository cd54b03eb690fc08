import { attempt } from 'es-toolkit';
import { InputError, RunStopped, WorkerLeaving } from '../lib/errors.js';
import { packagePath } from '../lib/package.js';
import type { StageContext } from '../stage/context.js';
import { type Child, startChild } from './child.js';
import { installerOf } from './install.js';
import { nativePython } from './python.js';

/** One JSON line of a native program's output. */
type NativeEvent =
  | ({ event: 'progress' } & NativeProgress)
  | { event: 'note' | 'error' | 'restart' | 'left'; message: string }
  | { event: 'result'; value: unknown };

export interface NativeProgress {
  task: string;
  done: number;
  total: number;
  metrics?: Record<string, number>;
}

export type StepMetrics = { step: number } & Record<string, number>;

interface NativeOptions {
  python?: string | null;
  env?: Record<string, string>;
  graceMs?: number;
  onLine?(line: string): void;
}

export async function startNative(
  context: StageContext,
  args: string[],
  logName: string,
  { python: chosen, env: more, ...options }: NativeOptions = {},
): Promise<Child> {
  const { workspace, runId, signal } = context;
  const python = chosen ?? (await nativePython(installerOf(context)));
  const env = {
    PYTHONPATH: packagePath('native'),
    PYTHONUNBUFFERED: '1',
    HF_HUB_DISABLE_PROGRESS_BARS: '1',
    // Threads that spin while they wait slow PyTorch tenfold as soon as anything else wants a core.
    OMP_WAIT_POLICY: 'PASSIVE',
    ...more,
  };
  return startChild(python, args, { ...options, log: workspace.path('runs', runId, `${logName}.log`), env, signal });
}

/** Runs a program in `native/` to its end, relaying its news, and returns its result if it gives one. */
export async function runNative<Result>(
  context: StageContext,
  args: string[],
  logName: string,
  {
    onProgress,
    ...options
  }: Pick<NativeOptions, 'env' | 'graceMs'> & { onProgress?(progress: NativeProgress): void } = {},
): Promise<Result> {
  const { report, signal } = context;
  let result: unknown;
  let refusal: string | undefined;
  let restart: string | undefined;
  let left = false;
  const onLine = (line: string): void => {
    const [, news] = attempt((): NativeEvent => JSON.parse(line));
    if (news?.event === 'note') report.note(news.message);
    if (news?.event === 'error') refusal ??= news.message;
    if (news?.event === 'restart') restart = news.message;
    if (news?.event === 'result') result = news.value;
    if (news?.event === 'left' && !left) report.note(news.message);
    left ||= news?.event === 'left';
    if (news?.event === 'progress') onProgress?.(news);
  };
  const child = await startNative(context, args, logName, { ...options, onLine });
  const { code, killed } = await child.exited;
  signal.throwIfAborted();
  if (code === 0) return result as Result;
  if (refusal) throw new InputError(refusal);
  if (left) throw new WorkerLeaving(`${logName} was told to stop.`);
  if (restart) {
    report.warn(restart);
    return runNative(context, args, logName, { ...options, onProgress });
  }
  // A killed process is worth retrying, but an exception would only happen again.
  if (killed) throw new Error(`${logName} was killed, perhaps for want of memory:\n${child.logTail()}`);
  throw new RunStopped(`${logName} failed:\n${child.logTail()}`);
}
