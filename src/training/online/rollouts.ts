import { existsSync } from 'node:fs';
import { mkdir, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { Field, Float32, Float64, Int32, List, Utf8 } from 'apache-arrow';
import { groupBy, meanBy, range } from 'es-toolkit';
import { playAvailable, playSchedule } from '../../arena/batch.js';
import type { AgentConnections } from '../../arena/connections.js';
import type { ScheduledGame } from '../../arena/schedule.js';
import { writeArrowFile } from '../../lib/arrow-file.js';
import { digest } from '../../lib/digest.js';
import { AMONG_GAMES } from '../../store/games.js';
import type { Row } from '../../store/tables.js';
import type { Workspace } from '../../store/workspace.js';
import type { TrainingContext } from '../settings.js';
import type { TensorBoard } from '../tensorboard.js';
import { groupFor } from './lineups.js';
import type { MonitorWriter } from './monitor-writer.js';
import type { Episode } from './pool.js';
import { Pool } from './pool.js';
import type { Learner, Session } from './session.js';
import { resamplingRounds } from './settings.js';
import type { Turns } from './turns.js';

/** What stays up for the whole of an online training. */
export interface OnlineContext extends TrainingContext {
  session: Session;
  connections: AgentConnections;
  monitor: MonitorWriter;
  tensorBoard: TensorBoard;
  /** Missing where the trainers and the servers work at once. */
  turns: Turns | undefined;
}

/** An update's episodes are played by a policy version at most `staleness` behind the one that it trains. */
export const policyVersionFor = ({ settings }: Session, update: number): number =>
  Math.max(0, update - 1 - settings.staleness);

const partOf = ({ id }: Session, update: number): string => digest(id, update);

export const isPlayed = (workspace: Workspace, session: Session, update: number): boolean =>
  Boolean(workspace.manifest('episodes', partOf(session, update)));

/** Replacements are drawn from far beyond the tasks of any update. */
const TASKS_BETWEEN_ROUNDS = 1e9;

type Gathering = Learner & { pool: Pool };

/** Plays one update's groups, and stores every learner's episodes with their advantages. */
export async function playUpdate(context: OnlineContext, update: number): Promise<void> {
  const { config, workspace, session, monitor } = context;
  const { settings } = session;
  const policyVersion = policyVersionFor(session, update);
  const rounds = resamplingRounds(settings);
  const groupsEach = settings.self_play ? config.plugin.game.sides.length : 1;
  const pools = session.learners.map((learner) => ({
    ...learner,
    pool: new Pool({ ...settings, tasks: settings.tasks * groupsEach }),
  }));
  monitor.gather(update, pools);

  const games: string[] = [];
  const replaced: (Episode & { model: string })[] = [];
  for (let [round, wanted] = [0, settings.tasks]; wanted > 0; round++) {
    const first = ((session.extends?.steps ?? 0) + update - 1) * settings.tasks + round * TASKS_BETWEEN_ROUNDS;
    const groups = range(first, first + wanted).map((task) => ({
      task,
      games: groupFor(config, session, task, policyVersion),
    }));
    games.push(...(await playGroups(context, groups, pools, round === 0 ? playSchedule : playAvailable)));
    const taught = new Set(pools.flatMap(({ pool }) => pool.gamesWithSignal()));
    const flat = round < rounds ? groups.filter(({ games }) => !games.some(({ id }) => taught.has(id))) : [];
    const flatGames = new Set(flat.flatMap(({ games }) => games.map(({ id }) => id)));
    for (const { model, pool } of pools)
      replaced.push(...pool.remove(flatGames).map((episode) => ({ ...episode, model })));
    wanted = flat.length;
  }

  const cut = settings.mask_truncated ? await truncatedAmong(workspace, games, policyVersion) : new Set();
  const kept = pools.flatMap(({ model, pool }) =>
    pool
      .advantages()
      .map((episode) => ({ ...episode, model, trained: !cut.has(`${episode.game_id}/${episode.side}`) })),
  );
  const episodes = [...kept, ...replaced.map((episode) => ({ ...episode, advantage: 0, trained: false }))].map(
    (episode) => ({ ...episode, update, weights: policyVersion }),
  );
  const manifest = { update, games: games.length };
  await workspace.publish('episodes', partOf(session, update), { rows: { episodes }, manifest });
}

/** Each side that a learner holds has a group of its own, and so its own baseline. Returns the games that finished. */
async function playGroups(
  context: OnlineContext,
  groups: { task: number; games: ScheduledGame[] }[],
  pools: Gathering[],
  play: typeof playSchedule,
): Promise<string[]> {
  const { workspace, session, connections, monitor, report } = context;
  const { concurrency, self_play } = session.settings;
  const taskOf = new Map(groups.flatMap(({ task, games }) => games.map(({ id }) => [id, `task-${task + 1}`])));
  const enter = (seats: Row<'seats'>[]): void => {
    for (const team of Object.values(groupBy(seats, ({ side }) => side))) {
      const { game_id, side, agent } = team[0] as Row<'seats'>;
      const task_id = `${taskOf.get(game_id) ?? ''}${self_play ? `/${side}` : ''}`;
      const reward = meanBy(team, ({ reward }) => reward);
      pools.find(({ model }) => model === agent)?.pool.add({ task_id, game_id, side, reward });
    }
  };
  const { gameIds: games, failures } = await play(
    context,
    groups.flatMap(({ games }) => games),
    {
      source: 'rollout',
      concurrency,
      connections,
      onPlayed: ({ seats }) => enter(seats),
      onProgress: (done, total) => monitor.running(Math.min(concurrency, total - done)),
    },
  );
  if (failures.length > 0)
    report.warn(`An update goes without ${failures.length} games that failed. They do not count as losses.`);
  // Add the games that an earlier attempt played, which `onPlayed` has not seen.
  const seats = await workspace.query<Row<'seats'>>(`FROM seats WHERE ${AMONG_GAMES}`, { games });
  for (const ofGame of Object.values(groupBy(seats, ({ game_id }) => game_id))) enter(ofGame);
  return games;
}

/** The teams, as `GAME/SIDE`, of which an answer or the whole conversation was cut short. */
async function truncatedAmong(workspace: Workspace, games: string[], policyVersion: number): Promise<Set<string>> {
  const teams = await workspace.values(
    `SELECT DISTINCT game_id || '/' || side AS team FROM seats SEMI JOIN (
       SELECT game_id, seat FROM samples WHERE weights = $policyVersion AND cut_short
       UNION SELECT game_id, seat FROM turns WHERE fallback_reason = 'truncated') USING (game_id, seat)
     WHERE ${AMONG_GAMES}`,
    { games, policyVersion },
  );
  return new Set(teams);
}

/** SQL for the calls that one update of `$model` learns from: those of its own team's seats. */
export const TRAINED_CALLS = `(FROM episodes WHERE model = $model AND update = $update)
  JOIN (SELECT game_id, seat, side FROM seats) USING (game_id, side)
  JOIN (SELECT * EXCLUDE (weights) FROM samples WHERE weights = $policyVersion) USING (game_id, seat)`;

const IDS = new List(new Field('item', new Int32()));
const COLUMNS = {
  episode: new Utf8(),
  group: new Utf8(),
  advantage: new Float64(),
  version: new Int32(),
  prompt_ids: IDS,
  completion_ids: IDS,
  logprobs: new List(new Field('item', new Float32())),
  schema: new Utf8(),
};

export const inboxFile = ({ inbox }: Learner, update: number): string => join(inbox, `${update}.arrow`);

/** Gives a trainer one update's stored calls, as a file that appears whole. */
export async function deliver(workspace: Workspace, session: Session, learner: Learner, update: number): Promise<void> {
  const file = inboxFile(learner, update);
  if (existsSync(file)) return;
  await mkdir(learner.inbox, { recursive: true });
  const calls = workspace.stream<object>(
    `SELECT game_id || '/' || side AS episode, task_id AS "group", advantage, $policyVersion::INT AS version,
            prompt_ids, completion_ids, logprobs, schema
     FROM ${TRAINED_CALLS} WHERE trained ORDER BY game_id, turn, attempt`,
    { model: learner.model, update, policyVersion: policyVersionFor(session, update) },
  );
  await writeArrowFile(`${file}.partial`, COLUMNS, calls);
  await rename(`${file}.partial`, file);
}
