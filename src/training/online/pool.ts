import { mean, sum, sumBy } from 'es-toolkit';
import type { GrpoSettings } from './settings.js';

/** Keeps a group of equal rewards from dividing by zero, as in TRL. */
const SD_FLOOR = 1e-4;

export interface Episode {
  task_id: string;
  game_id: string;
  side: string;
  reward: number;
}

export interface PoolStatus {
  episodes: number;
  complete_tasks: number;
  /** Complete groups whose rewards differ. The others give no gradient. */
  tasks_with_signal: number;
  tasks: { task_id: string; episodes: number; mean: number; sd: number; games: string[] }[];
}

function sampleSd(values: number[]): number {
  const centre = mean(values);
  return values.length > 1 ? Math.sqrt(sumBy(values, (value) => (value - centre) ** 2) / (values.length - 1)) : 0;
}

const rewardsOf = (episodes: Episode[]): number[] => episodes.map(({ reward }) => reward);
const hasSignal = (group: Episode[]): boolean => new Set(rewardsOf(group)).size > 1;

/** One learner's episodes for one update, grouped by task. */
export class Pool {
  readonly #groups = new Map<string, Map<string, Episode>>();

  constructor(private readonly settings: Pick<GrpoSettings, 'tasks' | 'group_size' | 'scale_rewards'>) {}

  /** Throws on a wrong task id, which would mix unrelated episodes in a group or leave one unfilled. */
  add(episode: Episode): void {
    const { task_id, game_id } = episode;
    const { tasks, group_size } = this.settings;
    if (!task_id) throw new RangeError(`Episode ${game_id} has no task id`);
    const group = this.#groups.get(task_id) ?? new Map<string, Episode>();
    this.#groups.set(task_id, group.set(game_id, episode));
    if (group.size > group_size) throw new RangeError(`Task ${task_id} has more than its ${group_size} episodes`);
    if (this.#groups.size > tasks) throw new RangeError(`There are more task ids than the ${tasks} tasks of an update`);
  }

  /** In a fixed order, since sums of floats depend on it. */
  get groups(): Episode[][] {
    const byName = <Value>(map: Map<string, Value>): Value[] =>
      [...map].sort(([a], [b]) => a.localeCompare(b, 'en', { numeric: true })).map(([, value]) => value);
    return byName(this.#groups).map(byName);
  }

  gamesWithSignal(): string[] {
    return this.groups.filter(hasSignal).flatMap((group) => group.map(({ game_id }) => game_id));
  }

  /** Takes out the groups of some games, to make room for fresh ones, and returns their episodes. */
  remove(games: Set<string>): Episode[] {
    const removed = this.groups.flat().filter(({ game_id }) => games.has(game_id));
    for (const { task_id } of removed) this.#groups.delete(task_id);
    return removed;
  }

  status(): PoolStatus {
    const { groups } = this;
    const complete = groups.filter(({ length }) => length === this.settings.group_size);
    return {
      episodes: sum(groups.map(({ length }) => length)),
      complete_tasks: complete.length,
      tasks_with_signal: complete.filter(hasSignal).length,
      tasks: groups.map((group) => ({
        task_id: group[0]?.task_id as string,
        episodes: group.length,
        mean: mean(rewardsOf(group)),
        sd: sampleSd(rewardsOf(group)),
        games: group.slice(0, 3).map(({ game_id }) => game_id),
      })),
    };
  }

  advantages(): (Episode & { advantage: number })[] {
    const { groups } = this;
    const batchSd = sampleSd(rewardsOf(groups.flat()));
    return groups.flatMap((group) => {
      const rewards = rewardsOf(group);
      const scale = { group: sampleSd(rewards) + SD_FLOOR, batch: batchSd + SD_FLOOR, none: 1 }[
        this.settings.scale_rewards
      ];
      return group.map((episode) => ({
        ...episode,
        advantage: hasSignal(group) ? (episode.reward - mean(rewards)) / scale : 0,
      }));
    });
  }
}
