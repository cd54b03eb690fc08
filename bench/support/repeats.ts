import { groupBy } from 'es-toolkit';
import type { Answer } from './endpoint.js';

/** An answer that was given this shortly before a worker's last one may have been on its way to the journal. */
const IN_FLIGHT_MS = 1000;
/** A worker that gets no answer for this long has died or is frozen. Its work is taken over much later. */
const SILENCE_MS = 5000;

/** The answers that were paid for again, and those among them that had not been in flight. `starts` are attempts'. */
export function repeatsIn(answers: Answer[], starts: number[] = []): { repeated: number; lost: number } {
  const repeats = Object.values(groupBy(answers, ({ key }) => key)).flatMap((same) => same.slice(0, -1));
  const lost = repeats.filter(({ at, caller }) => {
    const end = Math.min(at + SILENCE_MS, ...starts.filter((start) => start > at));
    return answers.some((later) => later.caller === caller && later.at > at + IN_FLIGHT_MS && later.at < end);
  });
  for (const { at, caller } of lost) console.error(`Lost: the answer to ${caller} at ${new Date(at).toISOString()}`);
  return { repeated: repeats.length, lost: lost.length };
}
