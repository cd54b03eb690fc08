import { range } from 'es-toolkit';
import { expect, test } from 'vitest';
import { placeServers, placeTrainer } from '../../src/models/placement.js';
import { servingSettings } from '../../src/models/settings.js';
import { holdGpus } from '../../src/runtime/gpus.js';
import { placeLearners } from '../../src/training/online/placement.js';
import { eventually } from '../support/eventually.js';
import { stageContext } from '../support/workspace.js';

const layout = (visible, ...servers) =>
  placeServers(
    servers.map((settings) => ({ name: 'm', settings: servingSettings.parse(settings) })),
    visible,
  ).map((replicas) =>
    replicas
      .map(({ engine, gpus, memory_share }) => (engine === 'cpu' ? engine : `${gpus} at ${memory_share}`))
      .join(' and '),
  );

test('servers take free GPUs first, leave named ones to their owners, and share memory when they must', () => {
  expect(layout(4, {}, { gpus: [0, 1], tensor_parallel: 2 })).toEqual(['2 at 0.9 and 3 at 0.9', '0,1 at 0.9']);
  expect(layout(4, { replicas: 1 })).toEqual(['0 at 0.9']);
  expect(layout(2, { replicas: 2 }, {}, { engine: 'cpu' })).toEqual(['0 at 0.45 and 1 at 0.9', '0 at 0.45', 'cpu']);
  expect(layout(0, {})).toEqual(['cpu']);
});

test.each([
  [8, ['village'], {}, 4],
  [8, ['village', 'werewolves'], {}, 4],
  [8, ['village'], { tensor_parallel: 2 }, 4],
  [8, ['village'], { replicas: 2 }, 6],
  [3, ['village'], {}, 2],
  [2, ['village'], {}, 1],
])(
  'online training on %i GPUs, for %j and serving %j, gives each to one process and %i to trainers',
  (visible, learners, serving, training) => {
    const opponent = learners.length === 1 ? 'random' : undefined;
    const placed = placeLearners(stageContext({ serving, grpo: { learners, opponent } }).config, visible);
    const trainerGpus = placed.flatMap(({ trainer }) => trainer.gpus);
    const servers = placed.map(({ side, serving }) => ({ name: side, settings: serving }));
    const serverGpus = placeServers(servers, visible, { trainerGpus })
      .flat()
      .flatMap(({ gpus }) => gpus);
    expect([...trainerGpus, ...serverGpus].sort()).toEqual(range(visible));
    expect(trainerGpus).toHaveLength(training);
  },
);

test('what cannot be placed is refused with the numbers', () => {
  expect(() => layout(4, { gpus: [1], tensor_parallel: 2 })).toThrow(
    'tensor_parallel is 2, but it may use only 1 GPUs',
  );
  expect(() => layout(0, { gpus: [0] })).toThrow('gpus names GPU 0, but 0 are visible');
  expect(() => layout(2, { vllm_args: ['--tensor-parallel-size=2'] })).toThrow('set tensor_parallel instead');
  expect(() => placeTrainer('kto', { device: 'auto', gpus: [0], processes: 2 }, 4)).toThrow('processes is 2');
});

test('a trainer has a process for each of its GPUs', () =>
  expect(
    [[2, 3], null].map((gpus) => placeTrainer('kto', { device: 'auto', gpus, processes: null }, 4).processes),
  ).toEqual([2, 4]));

test('a stage waits for GPUs that another run holds, and not for others', async () => {
  const first = stageContext();
  const second = stageContext({}, { workspace: first.workspace });
  const visible = ['4', '5', '6'];
  const serving = await holdGpus(first, visible, [0, 1]);
  await using _elsewhere = await holdGpus(second, visible, [2]);
  const order = [];
  const training = holdGpus(second, visible, [1]).finally(() => order.push('training'));
  await eventually(second.logged).toContain('Waiting for GPU 5');
  order.push('servers stop');
  await serving[Symbol.asyncDispose]();
  await using _held = await training;
  expect(order).toEqual(['servers stop', 'training']);
});
