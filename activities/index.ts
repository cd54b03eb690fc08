import { isAbsolute } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { activityInfo, Context } from '@temporalio/activity';
import { battle } from '../src/arena/battle.js';
import { importerOf, requireHook } from '../src/config/plugins.js';
import { type Config, type LoadedConfig, withPlugin } from '../src/config/schema.js';
import { adoptDataset } from '../src/datasets/adopt.js';
import { BUILDERS } from '../src/datasets/from-play.js';
import type { EarlierStages } from '../src/datasets/labelled-turns.js';
import { recordsSeenInSft } from '../src/datasets/records-seen-in-sft.js';
import { buildSftDataset } from '../src/datasets/sft.js';
import { evaluate } from '../src/evaluation/evaluate.js';
import { challenge, readLeague } from '../src/evaluation/promotion.js';
import { enterTournament, scoreTournament } from '../src/evaluation/tournament.js';
import { importGames } from '../src/exchange/import.js';
import { extract } from '../src/labels/extract.js';
import { verify } from '../src/labels/verify.js';
import { validate } from '../src/lib/validate.js';
import { compareRuns } from '../src/runs/comparison/compare.js';
import { findingsOf, headlineOf } from '../src/runs/comparison/presentation.js';
import { isTimeToTrain } from '../src/runs/extraction.js';
import {
  limitsOf,
  type RunOutcome,
  readRun,
  recordLimits,
  recordOutcome,
  recordStart,
  requireRun,
  workflowCode,
} from '../src/runs/history.js';
import { withIds } from '../src/runs/named-inputs.js';
import { ownCodeOf } from '../src/runs/own-code.js';
import { checkAgents, checkMachine, preflight } from '../src/runs/preflight.js';
import { labelOfRun, labelProduct } from '../src/runs/products.js';
import { checked, parseRequest, type Run, type WorkflowName } from '../src/runs/request.js';
import type { Queue } from '../src/runs/steps.js';
import { ownerOf } from '../src/runs/sweep-runs.js';
import { track } from '../src/runs/trackers.js';
import { limitSettings } from '../src/stage/budget.js';
import type { StageContext } from '../src/stage/context.js';
import { storeBatch } from '../src/store/games.js';
import { type GameFilter, ownGames } from '../src/store/selection.js';
import { holdStudy } from '../src/studies/hold.js';
import { trainedSide } from '../src/training/online/learners.js';
import { trainOnline } from '../src/training/online/train-online.js';
import { OBJECTIVES } from '../src/training/settings.js';
import { type TrainingJob, train } from '../src/training/train.js';
import type { Host } from './host.js';
import { progressOf } from './progress.js';
import type { LogStage } from './stage.js';
import { classifyingErrors, refuseIfCancelled, refuseIfForeign, runStage } from './stage.js';

/** Activities take and return names and counts. The data itself stays in the workspace. */
export function createActivities(host: Host) {
  const { workspace } = host;
  const workflow_code = workflowCode();
  const stage =
    <Args extends unknown[], Result>(
      name: LogStage,
      work: (context: StageContext<LoadedConfig>, ...args: Args) => Promise<Result>,
    ) =>
    (run: Run, ...args: Args): Promise<Result> =>
      runStage(host, run, name, (context) => work(context, ...args));

  return {
    openRun: (workflow: WorkflowName, input: unknown, defaultId: string, firedBy?: string) =>
      classifyingErrors(async () => {
        const request = parseRequest(workflow, input, defaultId);
        refuseIfForeign(workspace, request.workspace);
        const schedule =
          firedBy ?? request.schedule ?? (request.sweep && readRun(workspace, request.sweep.id)?.schedule);
        const run = {
          ...(await withIds(workspace, request)),
          workspace: workspace.location,
          ...(schedule && { schedule }),
        };
        refuseIfCancelled(workspace, ownerOf(run));
        recordStart(workspace, run, {
          workflow_id: activityInfo().workflowExecution?.workflowId,
          workflow_code,
          own_code: ownCodeOf(withPlugin(run.config)),
        });
        const progress = progressOf(workspace, run, { status: 'running' });
        return { run, progress, tags: labelOfRun(workspace, run).tags, searchable: host.searchable };
      }),
    closeRun: async (id: string, outcome: RunOutcome, location = workspace.location) => {
      if (location !== workspace.location) return undefined;
      if (outcome.status === 'finished') await labelProduct(workspace, requireRun(workspace, id), outcome.result);
      recordOutcome(workspace, id, outcome);
      return progressOf(workspace, requireRun(workspace, id), { status: outcome.status });
    },
    setBudget: (run: Run, given: unknown) =>
      classifyingErrors(async () => {
        const limits = { ...limitsOf(workspace, run), ...validate(limitSettings.strict(), given, 'input') };
        recordLimits(workspace, run, checked({ ...run, limits }).limits);
        return limits;
      }),
    waitForWorker: (run: Run, queue: string, withGpus: boolean) =>
      runStage(host, run, 'queue', async ({ signal }, { queuedFor }) => {
        for (; !(await host.hasWorker(queue, withGpus)); await sleep(500, undefined, { signal }))
          queuedFor(`Waiting for a worker${withGpus ? ' with a GPU' : ''} on the task queue ${queue}.`);
      }),
    track: async (run: Run) => {
      const activity = Context.current();
      const heartbeat = setInterval(() => activity.heartbeat(), 1000);
      await track(workspace, run, activity.cancellationSignal).finally(() => clearInterval(heartbeat));
    },
    preflight: (run: Run) => runStage(host, run, 'preflight', (context) => preflight(context, run)),
    checkAgents: (run: Run) => runStage(host, run, 'preflight', (context) => checkAgents(context, run)),
    checkMachine: (run: Run, queue: Queue) =>
      runStage(host, run, 'preflight', (context) => checkMachine(context, run, [queue])),

    importGames: stage('import', (context, paths: string[]) =>
      importGames(context, paths, importerOf(context.config.plugin)),
    ),
    /** Names the games that a filter matches now, so that later stages agree even if more are stored meanwhile. */
    pinGames: stage('select', async (context, filter: GameFilter) =>
      storeBatch(workspace, await ownGames(context, filter)),
    ),
    recordsSeenInSft: stage('select', recordsSeenInSft),
    isTimeToTrain: stage('select', isTimeToTrain),
    demonstrate: stage('demonstrate', (context) => {
      const { agent, ...rest } = context.config.demonstrations as NonNullable<Config['demonstrations']>;
      return battle(context, 'demonstration', { ...rest, seating: { self_play: agent } });
    }),
    battle: stage('battle', (context) => battle(context, 'battle', context.config.battle)),
    holdStudy: stage('study', holdStudy),
    extract: stage('label', extract),
    verify: stage('verify', verify),
    buildSftDataset: stage('sft rows', buildSftDataset),
    buildRowsFromPlay: (run: Run, games: GameFilter, earlier: EarlierStages) =>
      stage(`${run.config.objective} rows`, BUILDERS[run.config.objective])(run, games, earlier),
    train: (run: Run, job: TrainingJob) =>
      runStage(host, run, job.objective, async (context) => {
        if (!isAbsolute(job.dataset)) return train(context, job);
        const { dataset } = await adoptDataset(context, OBJECTIVES[job.objective].rows, job.dataset);
        return train(context, { ...job, dataset, source: job.dataset });
      }),

    trainOnline: stage('grpo', trainOnline),

    trainedSide: stage('select', trainedSide),
    evaluateTasks: stage('evaluate', (context, request: Run<'evaluateTasks'>['args']) =>
      requireHook(context.config.plugin, 'evaluateTasks', 'Evaluation on tasks')(context, request),
    ),
    evaluate: stage('evaluate', evaluate),
    testOffline: stage('offline', (context, agents: { candidate: string; baseline?: string }, games: GameFilter) =>
      requireHook(context.config.plugin, 'offlineTest', 'The offline test').run(context, agents, games),
    ),
    enterTournament: stage('tournament', enterTournament),
    scoreTournament: stage('tournament', scoreTournament),
    readLeague: stage('select', readLeague),
    challenge: stage('promotion', challenge),
    announce: stage('sweep', async ({ report }, news: string) => report.note(news)),
    compareSweep: (run: Run) =>
      runStage(host, run, 'sweep', async () => {
        // The whole of a large sweep would not fit in a workflow's result.
        const comparison = await compareRuns(workspace, [run.id]);
        return { ...comparison, metrics: headlineOf(comparison.metrics), findings: findingsOf(comparison) };
      }),
  };
}

export type Activities = ReturnType<typeof createActivities>;
