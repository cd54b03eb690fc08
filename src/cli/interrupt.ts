import { untilAborted } from '../lib/signals.js';

/** The first Ctrl-C, SIGTERM or `trigger()` aborts the signal. A second Ctrl-C ends the process and its children. */
export function interruption(): { signal: AbortSignal; happened: Promise<void>; trigger(): void } {
  const controller = new AbortController();
  process.on('SIGINT', () => (controller.signal.aborted ? process.exit(130) : controller.abort()));
  // It may come twice: from Slurm, and passed on by npx.
  process.on('SIGTERM', () => controller.abort());
  const happened = untilAborted(controller.signal);
  return { signal: controller.signal, happened, trigger: () => controller.abort() };
}
