import { expect, test } from 'vitest';
import { InputError, WorkerLeaving } from '../../src/lib/errors.js';
import { unlessItKeepsDying } from '../../src/training/deaths.js';
import { scratch, stageContext } from '../support/workspace.js';

/** What each attempt ends with, when they reach these steps and then fail. */
async function attemptsAt(steps, error = new Error('Killed by SIGKILL')) {
  const [context, folder, endings] = [stageContext(), scratch(), []];
  for (const done of steps) {
    const train = async (onProgress) => {
      onProgress({ task: 'train', done });
      throw error;
    };
    endings.push(await unlessItKeepsDying(context, folder, train).catch(({ message }) => message));
  }
  return endings;
}

test('the third death at one step stops the training with the cause, and a resume tries afresh', async () => {
  const [, , third, fourth, fifth] = await attemptsAt([7, 7, 7, 7, 7]);
  expect([third, fifth]).toEqual(['Killed by SIGKILL', 'Killed by SIGKILL']);
  expect(fourth).toMatch(/killed 3 times in a row after step 7, .* memory.*Killed by SIGKILL/);
});

test.each([
  ['deaths at different steps', [7, 7, 8, 7, 7, 9], undefined],
  ['orderly leavings', [7, 7, 7, 7], new WorkerLeaving('Told to stop')],
  ['refusals', [7, 7, 7, 7], new InputError('No rows')],
])('%s do not', async (_name, steps, error) => expect(new Set(await attemptsAt(steps, error)).size).toBe(1));
