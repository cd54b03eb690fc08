import { expect, test } from 'vitest';
import { SAMPLE_GAMES, samplePlay } from '../../src/runs/sample-play.js';
import { settingsFor, task } from '../support/puzzles.js';
import { stageContext } from '../support/workspace.js';

test("a sample's replies are as long as a model's, and still make their moves", async () => {
  const game = { name: 'puzzles', mode: 'single', ...settingsFor(task('game:GuessTheNumber-v0-easy', 6, 6)) };
  const turns = await samplePlay(stageContext({ game }).config, { self_play: 'model' });
  expect(new Set(turns.map(({ completion_tokens }) => completion_tokens))).toEqual(new Set([200]));
  // Halving finds one of ten numbers in 2.9 guesses on average. An unreadable reply would take 1 or 6.
  expect(turns.length / SAMPLE_GAMES).toBeCloseTo(2.9, 0);
});
