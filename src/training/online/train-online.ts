import { existsSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { compact, difference, mean, range } from 'es-toolkit';
import { playSchedule } from '../../arena/batch.js';
import { AgentConnections } from '../../arena/connections.js';
import { percent } from '../../lib/figures.js';
import { withLock } from '../../stage/context.js';
import { noteOwner } from '../../stage/owners.js';
import { costOfGames } from '../../store/games.js';
import { storeSources } from '../../store/sources.js';
import type { TrainingContext } from '../settings.js';
import { openTensorBoard } from '../tensorboard.js';
import { rewardsByChance } from './baseline.js';
import { SELF_PLAY, testedSide, validationTasks } from './learners.js';
import { earlierVersions, validationGame } from './lineups.js';
import { rolloutMetrics, storedMetrics, storeMetrics, validationMetrics } from './metrics.js';
import { MonitorWriter } from './monitor-writer.js';
import { deliver, isPlayed, type OnlineContext, playUpdate, policyVersionFor } from './rollouts.js';
import type { Learner } from './session.js';
import { planSession, policyOf, type Session } from './session.js';
import { discardUpdate, isApplied, runLearner, untilApplied } from './trainer.js';
import { Turns } from './turns.js';

/** GRPO. Servers and trainers stay up throughout, and each step that was stored before a crash is skipped after it. */
export async function trainOnline(context: TrainingContext, base: string) {
  const { workspace, config, report } = context;
  const session = await planSession(context, base);
  const { settings, learners, folder } = session;
  using monitor = new MonitorWriter(context, session);
  const bySide = await rewardsByChance(config);
  const chance = { [SELF_PLAY]: mean(Object.values(bySide)), ...bySide } as Record<string, number>;
  monitor.chance(chance);
  await withLock(context, session.id, async () => {
    if (!existsSync(folder) && learners.every(({ model }) => workspace.manifest('models', model))) return;
    await mkdir(folder, { recursive: true });
    noteOwner(context, folder);
    const sources = [...session.own.sources, ...(config.plugin.sources ?? [])];
    for (const { model } of learners) await storeSources(workspace, model, sources);
    await runTogether(context, session, monitor);
    await rm(folder, { recursive: true });
  });
  monitor.advance({ state: 'finished', update: settings.updates, weights: settings.updates });

  await reportStored(context, session);

  const results = learners.map((learner) => {
    const rewardAt = (update: number): number =>
      storedMetrics(workspace, learner, update, 'training')?.reward as number;
    const [{ side, model }, first, last] = [learner, rewardAt(1), rewardAt(settings.updates)];
    const by_chance = chance[side] as number;
    const [before, after] = [0, settings.updates].map(
      (update) => storedMetrics(workspace, learner, update, 'validation')?.['val/win_rate'],
    );
    const progress = settings.self_play
      ? `of self-play${after === undefined ? '' : `, win rate in validation ${percent(before ?? null)} → ${percent(after)}`}`
      : `as the ${side}, reward ${first.toFixed(2)} → ${last.toFixed(2)} (random play: ${by_chance.toFixed(2)})`;
    report.note(`${settings.updates} updates ${progress}: ${model}`);
    // The mean reward of the first update's episodes, and of the last's.
    return { side: testedSide(side), model, reward: [first, last] as const, by_chance };
  });
  return { parent: session.parent.name, updates: settings.updates, learners: results };
}

/** Reports what an earlier run may have trained and paid for. */
async function reportStored(
  { workspace, report }: TrainingContext,
  { id, learners, settings }: Session,
): Promise<void> {
  for (const learner of learners)
    for (const update of range(settings.updates + 1)) {
      const [trained, validated] = (['training', 'validation'] as const).map((split) =>
        storedMetrics(workspace, learner, update, split),
      );
      report.metrics('grpo', learner.model, update, { ...trained, ...validated });
    }
  const games = await workspace.values(
    `SELECT DISTINCT game_id FROM seats JOIN games USING (game_id)
     WHERE list_contains($models, agent) AND source IN ('rollout', 'validation')`,
    { models: learners.map(({ model }) => model) },
  );
  report.cost(id, await costOfGames(workspace, games));
}

/** The trainers and the play that feeds them. The first to fail stops the others. */
async function runTogether(outer: TrainingContext, session: Session, monitor: MonitorWriter): Promise<void> {
  const failure = new AbortController();
  await using tensorBoard = await openTensorBoard(outer);
  const context = { ...outer, signal: AbortSignal.any([outer.signal, failure.signal]) };
  const trainerGpus = session.learners.flatMap(({ trainer }) => trainer.gpus);
  const policies = session.learners.map((learner) => policyOf(context.config, session, learner, 0, true));
  await using connections = new AgentConnections(context, compact([...policies, session.opponent]), {
    trainerGpus,
    takesTurns: session.takesTurns,
  });
  // The servers start first, so that a trainer which shares a GPU measures the memory that is really left.
  await connections.ready();
  const turns = session.takesTurns
    ? new Turns(await connections.servers(), session.learners, context.signal)
    : undefined;
  await turns?.toTrainers();
  const online = { ...context, session, connections, monitor, tensorBoard, turns };
  const learn = async (learner: Learner): Promise<void> => {
    await runLearner(context, session, learner, (update) => turns?.noteIdle(learner, update));
    turns?.noteIdle(learner, Number.POSITIVE_INFINITY);
  };
  const play = async (): Promise<void> => {
    for (const policyVersion of range(session.settings.updates + 1)) await playWith(online, policyVersion);
  };
  const work = [play(), ...session.learners.map(learn)];
  await Promise.all(work.map((job) => job.catch((error) => failure.abort(error))));
  failure.signal.throwIfAborted();
}

/** All that is done with one policy version: the episodes that it plays, and any validation. */
async function playWith(context: OnlineContext, policyVersion: number): Promise<void> {
  const { workspace, report, signal, session, monitor, turns } = context;
  const { learners, settings } = session;
  const { updates, staleness, validate_every } = settings;
  if (policyVersion > 0) {
    monitor.advance({ state: 'waiting for the trainer' });
    const rewards: string[] = [];
    for (const learner of learners) {
      const applied = await untilApplied(learner, policyVersion, signal);
      const measure = async () => ({ ...(await rolloutMetrics(context, learner, policyVersion)), ...applied });
      const metrics = await storeMetrics(context, learner, policyVersion, 'training', measure);
      monitor.updated(learner.model, metrics);
      rewards.push(metrics.reward?.toFixed(2) ?? '?');
    }
    report.progress('updates', policyVersion, updates, `reward ${rewards.join(' and ')}`);
  }
  monitor.advance({ weights: policyVersion });

  const due = range(policyVersion + 1, Math.min(policyVersion + 1 + staleness, updates) + 1).filter(
    (update) => policyVersionFor(session, update) === policyVersion,
  );
  const unplayed = due.filter((update) => !isPlayed(workspace, session, update));
  const validates =
    validate_every !== null &&
    (policyVersion % validate_every === 0 || policyVersion === updates) &&
    !learners.every((learner) => storedMetrics(workspace, learner, policyVersion, 'validation'));
  const earlier = earlierVersions(settings, policyVersion);
  const deliverUpdate = async (update: number): Promise<void> => {
    for (const learner of learners) if (!isApplied(learner, update)) await deliver(workspace, session, learner, update);
  };
  if (validates || unplayed.length > 0) await turns?.toServers(policyVersion);
  for (const update of due) {
    if (unplayed.includes(update)) await playUpdate(context, update);
    if (!turns) await deliverUpdate(update);
  }
  if (validates) await validate(context, policyVersion);
  // A trainer starts on an update as soon as it has it.
  if (turns && policyVersion < updates) await turns.toTrainers().then(() => deliverUpdate(policyVersion + 1));
  for (const version of difference([...earlier, policyVersion], [0, ...earlierVersions(settings, policyVersion + 1)]))
    for (const learner of learners) await discardUpdate(learner, version);
}

/** Always on the same held-out tasks, so that one validation compares with the next. */
async function validate(context: OnlineContext, policyVersion: number): Promise<void> {
  const { config, workspace, session, connections, monitor } = context;
  const { concurrency } = session.settings;
  const schedule = range(validationTasks(config)).map((task) => validationGame(config, session, task, policyVersion));
  monitor.advance({ state: 'validating' });
  const { gameIds, failures } = await playSchedule(context, schedule, {
    source: 'validation',
    concurrency,
    connections,
    onProgress: (done, total) => monitor.running(Math.min(concurrency, total - done)),
  });
  for (const learner of session.learners)
    await storeMetrics(context, learner, policyVersion, 'validation', () =>
      validationMetrics(workspace, learner, gameIds, failures.length),
    );
}
