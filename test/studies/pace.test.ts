import { join } from 'node:path';
import { median, range } from 'es-toolkit';
import { expect, test } from 'vitest';
import { Random } from '../../src/games/random.js';
import { Pace } from '../../src/studies/pace.js';
import { scratch } from '../support/workspace.js';

const newFile = () => join(scratch(), 'timings.jsonl');
const [speech, vote] = [{ kind: 'speech' }, { kind: 'vote' }];
const saying = (bytes) => ({ speech: 'x'.repeat(bytes) });

test('a guesser who knows only how long a turn took does no better than chance', () => {
  const random = new Random(1);
  const pace = new Pace({ pace_s: 10 }, newFile(), random);
  const person = (bytes) => (8 + bytes / 5) * Math.exp(0.5 * random.normal());
  const lengths = () => range(400).map(() => 20 + random.below(300));
  for (const bytes of lengths()) pace.note(speech, saying(bytes), person(bytes));
  const people = lengths().map(person);
  const models = lengths().map((bytes) => pace.secondsFor(speech, saying(bytes)));
  const faster = models.flatMap((model) => people.filter((seconds) => model < seconds)).length / 400 ** 2;
  expect(faster).toBeGreaterThan(0.44);
  expect(faster).toBeLessThan(0.56);
});

test('a longer speech takes longer, but not much longer than any person did, after a restart too', () => {
  const file = newFile();
  const usual = (pace, ...turn) => median(range(200).map(() => pace.secondsFor(...turn)));
  const first = new Pace({ pace_s: 10 }, file, new Random(2));
  expect(usual(first, vote, {})).toBeCloseTo(10, -0.3);
  for (const [bytes, seconds] of [
    [50, 250],
    [80, 500],
    [200, 700],
  ])
    first.note(speech, saying(bytes), seconds);
  const pace = new Pace({ pace_s: 10 }, file, new Random(2));
  expect(usual(pace, speech, saying(150))).toBeGreaterThan(2 * usual(pace, speech, saying(10)));
  expect(usual(pace, speech, saying(5000))).toBeGreaterThan(600);
  expect(usual(pace, speech, saying(5000))).toBeLessThan(875);
});

test('a model keeps the clock, and does not end at the same moment each time', () => {
  const hurried = new Pace({ pace_s: 10, turn_clock_s: 20 }, newFile(), new Random(3));
  const times = range(50).map(() => hurried.secondsFor(speech, saying(2000)));
  expect([Math.max(...times) < 20, new Set(times).size]).toEqual([true, 50]);
});
