import { join } from 'node:path';
import { range, zip } from 'es-toolkit';
import { globSync } from 'tinyglobby';
import { readEntries } from '../../src/lib/lines.js';
import { makto, secondsSince, settings } from '../support/command.js';
import { childrenRunning, until } from '../support/processes.js';
import { Lab, MACHINES } from './lab.js';

const STEPS = 300;
const TOLERANCE = 1e-3;
const CONFIG = [
  '--config',
  'smoke',
  ...settings({ 'sft.max_steps': STEPS, 'sft.epochs': 100, 'sft.learning_rate': 3e-4, 'sft.checkpoint_every_s': 1 }),
];

type Command = (args: string[]) => Promise<{ stdout?: unknown }>;

/** The loss of each step. */
async function train(workspace: string, command: Command, more: object = {}): Promise<number[]> {
  const resultOf = async (...args: string[]) => JSON.parse(String((await command(args)).stdout));
  const { batch } = await resultOf('battle', 'smoke', ...settings({ 'battle.seating': { self_play: 'sensible' } }));
  const { dataset } = await resultOf('dataset', 'sft', ...CONFIG, '--batch', batch);
  const { model } = await resultOf('train', 'sft', ...CONFIG, '--dataset', dataset, ...settings(more));
  return readEntries<{ loss: number }>(join(workspace, 'models', model, 'metrics.jsonl')).map(({ loss }) => loss);
}

/** One process, and then two machines, of which the second is cut off in mid-training. A third takes its place. */
export async function ranks(root: string) {
  const alone = await train(join(root, 'one'), (args) => makto(join(root, 'one'), args));
  await using lab = await Lab.open(join(root, 'two'), MACHINES);
  let lostAfterStep = 0;
  const loseARank = async (): Promise<void> => {
    const saved = (): number =>
      Math.max(
        0,
        ...globSync('training/**/step-*', { cwd: lab.workspace, onlyDirectories: true }).map((name) =>
          Number(/step-(\d+)/.exec(name)?.[1]),
        ),
      );
    await until(() => saved() >= STEPS / 3, 'a third of the steps');
    lostAfterStep = saved();
    for (const machine of range(MACHINES))
      if (machine !== lab.lead && (await childrenRunning('train', [lab.workers[machine]?.pid])).length > 0)
        return lab.cutOff(machine);
    throw new Error('No second machine was training');
  };
  const started = performance.now();
  const [together] = await Promise.all([
    train(lab.workspace, (args) => lab.makto(args), { 'sft.machines': 2 }),
    loseARank(),
  ]);
  const gap = Math.max(...zip(alone, together).map(([one, two]) => Math.abs(one - two)));
  return {
    passed: alone.length === STEPS && gap < TOLERANCE,
    lost_after_step: lostAfterStep,
    loss: [alone[0], alone.at(-1)],
    largest_gap_in_loss: gap,
    seconds: secondsSince(started),
  };
}
