import { randomInt } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { BaseMove, Decision, TurnKind } from '../games/game.js';
import { Random } from '../games/random.js';
import { entryLine, readEntries } from '../lib/lines.js';
import type { Study } from './settings.js';

interface Timing {
  kind: TurnKind;
  seconds: number;
  /** Of what was said aloud. A Chinese character takes about as long to type as its three bytes of English. */
  bytes: number;
}

/** Until the people have been timed this often, a guess stands in. */
const FEWEST_TIMINGS = 3;
const USUAL_SPEECH = { times: 4, bytes: 150 };
/** Even a word takes as long as typing this many bytes, to read the table and decide. */
const THINKING_BYTES = 40;
const JITTER = 0.25;

function bytesSaid({ kind }: Decision, move: BaseMove): number {
  const { speech, description, reply } = move as { speech?: string; description?: string; reply?: string };
  return kind === 'speech' ? Buffer.byteLength(speech ?? description ?? reply ?? '') : 0;
}

/** Makes models take as long over a turn as the people at their table do. */
export class Pace {
  readonly #timings: Timing[];

  constructor(
    private readonly study: Pick<Study, 'pace_s' | 'turn_clock_s'>,
    /** Keeps the people's times across a restart. */
    private readonly file: string,
    private readonly random = new Random(randomInt(2 ** 47)),
  ) {
    this.#timings = readEntries(file);
  }

  note(decision: Decision, move: BaseMove, seconds: number): void {
    const timing = { kind: decision.kind, seconds, bytes: bytesSaid(decision, move) };
    this.#timings.push(timing);
    appendFileSync(this.file, entryLine(timing));
  }

  /** One of the people's own times for such a turn, in proportion to the length of the speech. */
  secondsFor(decision: Decision, move: BaseMove): number {
    const { pace_s, turn_clock_s = Number.POSITIVE_INFINITY } = this.study;
    if (pace_s === 0) return 0;
    const timings = this.#timings.filter(({ kind }) => kind === decision.kind);
    const guessed =
      decision.kind === 'speech'
        ? { seconds: USUAL_SPEECH.times * pace_s, bytes: USUAL_SPEECH.bytes }
        : { seconds: pace_s, bytes: 0 };
    const known = timings.length < FEWEST_TIMINGS ? [guessed, ...timings] : timings;
    const like = this.random.pick(known);
    const length = (bytesSaid(decision, move) + THINKING_BYTES) / (like.bytes + THINKING_BYTES);
    const seconds = like.seconds * length * Math.exp(JITTER * this.random.normal());
    // A wordy model must not always be the slowest at the table, nor end at the same moment each time.
    const longest = Math.min(turn_clock_s, (1 + JITTER) * Math.max(...known.map((each) => each.seconds)));
    return Math.min(seconds, longest * (1 - JITTER * this.random.fraction()));
  }

  readonly holdBack = (decision: Decision, move: BaseMove, askedAt: number, signal: AbortSignal): Promise<void> =>
    sleep(Math.max(0, askedAt + 1000 * this.secondsFor(decision, move) - Date.now()), undefined, { signal });
}
