import { setTimeout as sleep } from 'node:timers/promises';
import { chunk, mean } from 'es-toolkit';
import { InputError } from '../lib/errors.js';
import { readRuns, requireRun } from '../runs/history.js';
import { type Monitor, readMonitor } from '../runs/monitor.js';
import { Workspace } from '../store/workspace.js';
import { type Options, print } from './options.js';
import { printable } from './progress.js';
import { table, tableOf } from './tables.js';

const BAR = 20;
const CURVE = { width: 60, height: 8 };
const TASKS_SHOWN = 12;
const CLEAR_SCREEN = '\x1b[H\x1b[2J';

type Learner = Monitor['learners'][number];

function poolTable({ tasks, group_size }: Monitor, { pool }: Learner): string {
  const { episodes = 0, complete_tasks = 0, tasks_with_signal = 0, tasks: begun = [] } = pool ?? {};
  const row = (name: string, done: number, wanted: number) => [
    name,
    `${done} of ${wanted}`,
    `${'█'.repeat(Math.round((BAR * done) / wanted)).padEnd(BAR, '░')} ${Math.round((100 * done) / wanted)}%`,
  ];
  return table(
    ['pool', 'count', 'progress'],
    [
      row('episodes', episodes, tasks * group_size),
      row('complete groups (start the update)', complete_tasks, tasks),
      row('groups with signal', tasks_with_signal, tasks),
      ['groups with no signal', complete_tasks - tasks_with_signal, ''],
      ['episodes a task', `${(episodes / (begun.length || 1)).toFixed(1)} of ${group_size}`, ''],
    ],
  );
}

function taskTable({ pool }: Learner): string[] {
  const tasks = pool?.tasks ?? [];
  if (tasks.length === 0) return [];
  const shown = tableOf(tasks.slice(0, TASKS_SHOWN), {
    task: (task) => task.task_id,
    episodes: (task) => task.episodes,
    reward: (task) => `${task.mean.toFixed(2)} ± ${task.sd.toFixed(2)}`,
    'first games': (task) => task.games.join(' '),
  });
  return tasks.length > TASKS_SHOWN ? [shown, `and ${tasks.length - TASKS_SHOWN} more, which --json lists`] : [shown];
}

function rewardCurve({ curves: { reward = [] }, by_chance = 0 }: Learner): string[] {
  if (reward.length === 0) return [];
  const points = chunk(
    reward.map(({ value }) => value),
    Math.ceil(reward.length / CURVE.width),
  ).map(mean);
  const [low, high] = [Math.min(by_chance, ...points), Math.max(by_chance, ...points)];
  const rowOf = (value: number): number => Math.round(((high - value) / (high - low || 1)) * (CURVE.height - 1));
  const lines = Array.from({ length: CURVE.height }, (_, row) => {
    const marks = points.map((value) => (rowOf(value) === row ? '●' : rowOf(by_chance) === row ? '╌' : ' '));
    return `${(high - ((high - low) * row) / (CURVE.height - 1)).toFixed(2).padStart(6)} ┤${marks.join('')}`.trimEnd();
  });
  return [
    `Reward over ${reward.length} updates (●), against ${by_chance.toFixed(2)} when everyone plays at random (╌)`,
    ...lines,
  ];
}

function describe(id: string, monitor: Monitor): string {
  const { state, update, updates, weights, running, hindrance, learners } = monitor;
  const heading = `${id}: ${state}. Update ${update} of ${updates}; the server has policy version ${weights}; ${running} episodes are running.`;
  const blocks = learners.map((learner) =>
    [
      `${learner.title}: ${learner.model}`,
      ...learner.diagnoses.map((diagnosis) => `Not learning: ${diagnosis}`),
      ...(learner.pool || state !== 'finished' ? [poolTable(monitor, learner)] : []),
      ...taskTable(learner),
      ...rewardCurve(learner),
    ].join('\n'),
  );
  return printable([heading, hindrance, ...blocks].filter(Boolean).join('\n\n'));
}

/** In a terminal it redraws while the run goes on. Elsewhere it prints once. */
export async function showMonitor(named: string | undefined, options: Options): Promise<void> {
  const workspace = Workspace.open(options.workspace);
  const id = named ?? readRuns(workspace).findLast(({ workflow, config }) => workflow === 'makto' && config.grpo)?.id;
  if (!id) throw new InputError(`${workspace.root} has no run with a grpo section`);
  const live = process.stdout.isTTY && !options.json;
  for (; ; await sleep(1000)) {
    const run = requireRun(workspace, id);
    if (!run.config.grpo) throw new InputError(`Run ${id} does not train online: makto runs ${id} shows it`);
    const monitor = await readMonitor(workspace, run);
    if (live) process.stdout.write(CLEAR_SCREEN);
    print(options, monitor ?? null, () =>
      monitor ? describe(id, monitor) : `${id} is ${run.status}, and has not reached GRPO.`,
    );
    if (!live || run.status !== 'running') return;
  }
}
