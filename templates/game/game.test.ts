import assert from 'node:assert/strict';
import { test } from 'node:test';
import { checkGame } from 'makto';
import game from './game.js';

test('keeps the promises of the game interface', () => checkGame(game));

test('whoever takes the last stone wins', () => {
  const match = game.start({ stones: 3 }, 1);
  match.apply([{ target: null, take: 3 }]);
  assert.equal(match.outcome?.winner, 'first');
});
