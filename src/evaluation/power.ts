// How small a difference in win rate an evaluation can detect: four times in five, with a 95% interval.

import { counted } from '../lib/figures.js';

const STANDARD_ERRORS = 1.96 + 0.8416;

/** Below this, the normal approximation promises too much. */
const FEWEST_PAIRS = 20;

/** At worst, when the games are even, the difference has a variance of 1 / (2 × pairs). */
export const detectableWith = (pairs: number): number => STANDARD_ERRORS / Math.sqrt(2 * pairs);

export const pairsToDetect = (difference: number): number =>
  Math.max(FEWEST_PAIRS, Math.ceil((STANDARD_ERRORS / difference) ** 2 / 2));

export const describePower = (pairs: number): string =>
  pairs < FEWEST_PAIRS
    ? `With only ${counted(pairs, 'pair')}, even a large difference in win rate may go undetected.`
    : `With ${counted(pairs, 'pair')}, an evaluation detects a difference of ${(100 * detectableWith(pairs)).toFixed(1)} points between its two agents' win rates four times in five.`;
