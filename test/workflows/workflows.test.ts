import { randomUUID } from 'node:crypto';
import { ApplicationFailure, heartbeat, sleep } from '@temporalio/activity';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { mapValues } from 'es-toolkit';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { classifyingErrors } from '../../activities/stage.js';
import { InputError, RunCancelled, RunStopped } from '../../src/lib/errors.js';
import { packagePath } from '../../src/lib/package.js';
import { planOf } from '../../src/runs/plan.js';
import { parseRequest } from '../../src/runs/request.js';
import { connectionTo, temporalClient } from '../../src/temporal/client.js';
import { temporalServer } from '../../src/temporal/server.js';
import * as workflows from '../../workflows/index.js';
import { scratch } from '../support/workspace.js';

const taskQueue = randomUUID();
/** By run: what its activities were asked, and what they are to do. */
const traces = new Map();

/** Each activity's stage, if it is one, and its result. Whatever is made again is numbered: model-1, model-2. */
const FAKES = {
  preflight: [null, () => {}],
  isTimeToTrain: [null, () => true],
  pinGames: [null, () => 'pinned'],
  recordsSeenInSft: [null, () => 'seen-in-sft'],
  trainedSide: [null, () => 'village'],
  enterTournament: [null, () => ['A', 'B', 'C']],
  scoreTournament: [null, () => ({})],
  readLeague: [null, (_n, trace) => leagueOf(trace)],
  importGames: ['import', () => ({ batch: 'imported', failed: 0 })],
  demonstrate: ['demonstrate', () => ({ batch: 'demonstrated' })],
  buildSftDataset: ['sft rows', () => ({ dataset: 'sft-rows' })],
  battle: ['battle', (n) => ({ batch: `battle-${n}` })],
  holdStudy: ['study', () => ({})],
  extract: ['label', (n) => ({ variant: `variant-${n}` })],
  verify: ['verify', (n) => ({ verifier: `verifier-${n}` })],
  buildRowsFromPlay: ['kto rows', (n) => ({ dataset: `kto-rows-${n}` })],
  train: ['its objective', (n) => ({ model: `model-${n}` })],
  challenge: ['promotion', () => ({})],
  trainOnline: ['grpo', (_n, { run }) => ({ learners: learnersOf(run) })],
  testOffline: ['offline', () => ({})],
  evaluate: ['evaluate', (n) => ({ batch: `evaluation-${n}`, failed: 0 })],
  evaluateTasks: ['evaluate', () => ({})],
};

const learnersOf = ({ config }) => Object.keys(config.grpo.learners).map((side) => ({ model: `grpo-${side}`, side }));

function leagueOf({ calls, given, promotes = [] }) {
  const decided = given('challenge').map(([entry]) => entry);
  const promoted = decided.filter(({ generation }) => promotes.includes(generation)).map(({ candidate }) => candidate);
  const line = [calls.at(-1).config.use.sft_model, ...promoted];
  return {
    decided: decided.length,
    promotions: promoted.length,
    champion: line.at(-1),
    earlier_champions: line.slice(0, -1),
    latest: [],
  };
}

const RUNNING = { status: 'running', spent: { calls: 0, tokens: 0, dollars: 0 }, limits: {} };
const activities = {
  openRun: async (_workflow, id) => ({ run: traces.get(id).run, progress: RUNNING, tags: [], searchable: false }),
  closeRun: async (id, outcome) => void traces.get(id).outcomes.push(outcome),
  ...mapValues(FAKES, ([stage, result], name) => async ({ id, config }, ...args) => {
    const trace = traces.get(id);
    trace.calls.push({
      name,
      stage: name === 'train' ? args[0].objective : stage?.replace('kto', config.objective),
      config,
      args,
    });
    await trace.during?.[name]?.(trace);
    return result(trace.given(name).length, trace);
  }),
};

let client;
let stop;

beforeAll(async () => {
  const server = await temporalServer(scratch(), { note() {} });
  Runtime.install({ logger: new DefaultLogger('ERROR'), shutdownSignals: [] });
  const connection = await NativeConnection.connect(connectionTo(server));
  const worker = await Worker.create({
    connection,
    namespace: server.namespace,
    taskQueue,
    workflowBundle: { codePath: packagePath('dist/workflow-bundle.js') },
    activities,
    maxHeartbeatThrottleInterval: 100,
  });
  const running = worker.run();
  client = await temporalClient(server);
  stop = async () => {
    await using _server = server;
    await using _client = client;
    worker.shutdown();
    await running.finally(() => connection.close());
  };
});
afterAll(() => stop?.());

/** Runs a workflow to its end. `promotes` lists the generations that win, and `during` says what else an activity does. */
async function carryOut(workflow, input, { promotes, during } = {}) {
  const run = parseRequest(workflow, input, randomUUID());
  const calls = [];
  const callsOf = (activity) => calls.filter(({ name }) => name === activity);
  const given = (activity) => callsOf(activity).map(({ args }) => args);
  const trace = { run, calls, callsOf, given, outcomes: [], promotes, during };
  traces.set(run.id, trace);
  const ending = await client.workflow.execute(workflow, { workflowId: run.id, taskQueue, args: [run.id] }).then(
    (result) => ({ result }),
    (error) => ({ error }),
  );
  if (ending.error && !during) throw ending.error;
  return { ...trace, ...ending, stages: calls.flatMap(({ stage }) => stage ?? []) };
}

const pipeline = (config, how) => carryOut('makto', { config }, how);
const matchupsOf = ({ given }) => given('evaluate').map(([{ candidate, baseline }]) => `${candidate} v ${baseline}`);

const records = ['/records'];
const demonstrations = { agent: 'sensible', games: 1 };
const offline = { offline: true };
const grpo = { learners: ['village'], opponent: 'sensible' };
const SFT = ['sft rows', 'sft'];
const KTO = ['label', 'verify', 'kto rows', 'kto'];
const GENERATION = ['battle', ...KTO, 'promotion'];

const ON_THEIR_OWN = [
  ['importGames', { paths: records }, ['import']],
  ['battle', {}, ['battle']],
  ['study', { config: { study: { people: ['Ann'], models: ['random'] } } }, ['study']],
  ['extract', {}, ['label']],
  ['verify', {}, ['label', 'verify']],
  ['dataset', { objective: 'sft' }, ['sft rows']],
  ['dataset', { objective: 'kto' }, ['label', 'verify', 'kto rows']],
  ['dataset', { objective: 'dpo' }, ['label', 'verify', 'dpo rows']],
  ['dataset', { objective: 'rft' }, ['label', 'verify', 'rft rows']],
  ['train', { objective: 'sft', dataset: 'rows' }, ['sft']],
  ['train', { objective: 'kto', dataset: 'rows', base: 'mine' }, ['kto']],
  ['extraction', {}, ['label', 'verify', 'kto rows']],
  ['extraction', { train_after: 5, config: { use: { sft_model: 'mine' } } }, KTO],
  ['evaluate', { candidate: 'a', baseline: 'b' }, ['evaluate']],
  ['evaluateTasks', { candidate: 'a', config: 'explorer-eval' }, ['evaluate']],
  ['tournament', { entrants: ['a', 'b'] }, ['evaluate']],
  ['testOffline', { candidate: 'a' }, ['offline']],
  ['testOffline', { candidate: 'a', records }, ['import', 'offline']],
];

test('every workflow is tried here, but for those of sweeps and of several workers', () =>
  expect(new Set(Object.keys(workflows))).toEqual(
    new Set(['makto', 'generations', 'sweep', 'shards', 'ranks', ...ON_THEIR_OWN.map(([name]) => name)]),
  ));

describe.concurrent('the stages that run are those of the plan', () => {
  test.each(ON_THEIR_OWN)('for %s of %j', async (workflow, input, expected) => {
    const { run, stages } = await carryOut(workflow, input);
    expect([stages, planOf(run)]).toEqual([expected, expected]);
  });

  test.each([
    [{ records }, ['import', ...SFT, 'battle', ...KTO]],
    [{ demonstrations }, ['demonstrate', ...SFT, 'battle', ...KTO]],
    [{ records, demonstrations, evaluation: offline }, ['import', 'demonstrate', ...SFT, 'battle', ...KTO, 'offline']],
    [{ records, demonstrations, use: { sft_dataset: 'rows' } }, ['sft', 'battle', ...KTO]],
    [{ records, demonstrations, use: { sft_model: 'mine' } }, ['battle', ...KTO]],
    [{ use: { sft_model: 'mine', champion: 'best', earlier_champions: ['mine'] } }, ['battle', ...KTO]],
    [{ records, use: { batch: 'games' } }, ['import', ...SFT, ...KTO]],
    [{ records, use: { kto_dataset: 'rows' } }, ['import', ...SFT, 'kto']],
    [{ records, use: { kto_model: 'tuned' } }, ['import', ...SFT]],
    [{ records, use: { sft_model: 'mine', kto_model: 'tuned' } }, []],
    [{ records, use: { sft_model: 'mine', kto_model: 'tuned' }, evaluation: offline }, ['import', 'offline']],
    [{ records, kto_dataset: { source: 'records' } }, ['import', ...SFT, ...KTO]],
    [{ records, kto_dataset: { source: 'records' }, use: { sft_model: 'mine' } }, ['import', ...KTO]],
    [{ records, kto_dataset: { source: 'records' }, use: { sft_model: 'mine', batch: 'games' } }, KTO],
    [{ demonstrations, objective: 'dpo' }, ['demonstrate', ...SFT, 'battle', 'label', 'verify', 'dpo rows', 'dpo']],
    [{ use: { sft_model: 'mine' }, objective: 'rft' }, ['battle', 'label', 'verify', 'rft rows', 'rft']],
    [{ demonstrations, grpo }, ['demonstrate', ...SFT, 'grpo']],
    [{ records, grpo: { ...grpo, base: 'mine' } }, ['grpo']],
    [{ grpo, use: { sft_model: 'mine' } }, ['grpo']],
    [{ grpo, use: { sft_model: 'mine', grpo_model: 'tuned' } }, []],
    [{ records, grpo: { ...grpo, base: 'mine' }, evaluation: offline }, ['import', 'grpo', 'offline']],
  ])('for a pipeline of %j', async (config, beforeEvaluation) => {
    const { run, stages } = await pipeline(config);
    const expected = [...beforeEvaluation, 'evaluate'];
    expect([stages, planOf(run)]).toEqual([expected, expected]);
  });

  test.each([
    [[2], ['evaluate']],
    [[], []],
  ])('for each generation, and only a promoted model is evaluated: %j', async (promotes, evaluations) => {
    const { run, stages } = await pipeline({ records, generations: 2, evaluation: offline }, { promotes });
    expect(planOf(run)).toEqual(['import', ...SFT, ...GENERATION, 'offline', 'evaluate']);
    expect(stages).toEqual(['import', ...SFT, ...GENERATION, ...GENERATION, 'offline', ...evaluations]);
  });
});

test.each(['dpo', 'rft'])('each generation of a league trains by its objective, %s', async (objective) => {
  const { stages } = await pipeline({ objective, use: { sft_model: 'mine' }, generations: 2 });
  const generation = ['battle', 'label', 'verify', `${objective} rows`, objective, 'promotion'];
  expect(stages).toEqual([...generation, ...generation]);
});

describe.concurrent('a stage is given what the earlier ones made', () => {
  test('from records to the evaluation', async () => {
    const { calls, callsOf, result } = await pipeline({ records, demonstrations, evaluation: offline });
    const battled = { batches: ['battle-1'] };
    expect(calls.map(({ name, args }) => [name, ...args])).toEqual([
      ['preflight'],
      ['importGames', records],
      ['demonstrate'],
      ['buildSftDataset', { batches: ['imported', 'demonstrated'] }],
      ['train', { objective: 'sft', dataset: 'sft-rows' }],
      ['battle'],
      ['extract', battled],
      ['verify', battled, 'variant-1'],
      ['buildRowsFromPlay', battled, { variant: 'variant-1', verifier: 'verifier-1' }],
      ['train', { objective: 'kto', dataset: 'kto-rows-1', base: 'model-1' }],
      ['testOffline', { candidate: 'kto', baseline: 'sft' }, { batches: ['imported'] }],
      ['evaluate', { candidate: 'kto', baseline: 'sft' }],
    ]);
    const models = { sft_model: 'model-1', kto_model: 'model-2' };
    const known = ['battle', 'testOffline', 'evaluate'].map((name) => callsOf(name)[0].config.use);
    expect(known).toEqual([{ sft_model: 'model-1' }, models, models]);
    expect(result).toMatchObject(models);
  });

  test.each([
    [{ use: { sft_dataset: 'rows', kto_model: 'tuned' } }, 'train', { objective: 'sft', dataset: 'rows' }],
    [{ use: { sft_model: 'mine', batch: 'games' } }, 'extract', { batches: ['games'] }],
    [{ use: { sft_model: 'mine', kto_dataset: 'rows' } }, 'train', { objective: 'kto', dataset: 'rows', base: 'mine' }],
    [
      { use: { sft_model: 'mine', champion: 'best' } },
      'train',
      { objective: 'kto', dataset: 'kto-rows-1', base: 'best' },
    ],
    [{ records, kto_dataset: { source: 'records' } }, 'recordsSeenInSft', 'imported'],
    [{ records, kto_dataset: { source: 'records' } }, 'extract', { batches: ['seen-in-sft'] }],
    [{ demonstrations, grpo }, 'trainOnline', 'model-1'],
    [{ grpo: { ...grpo, base: 'mine' } }, 'trainOnline', 'mine'],
    [{ records, grpo, evaluation: offline }, 'testOffline', { candidate: 'grpo-village', baseline: 'model-1' }],
  ])('in a pipeline of %j, to %s', async (config, activity, input) =>
    expect((await pipeline(config)).given(activity).map(([first]) => first)).toEqual([input]),
  );

  test.each([
    ['verify', {}, 'verify', [{ batches: ['pinned'] }, 'variant-1']],
    ['dataset', { objective: 'sft' }, 'buildSftDataset', [{ batches: ['pinned'] }]],
    [
      'dataset',
      { objective: 'kto' },
      'buildRowsFromPlay',
      [{ batches: ['pinned'] }, { variant: 'variant-1', verifier: 'verifier-1' }],
    ],
    ['testOffline', { candidate: 'a', records }, 'testOffline', [{ candidate: 'a' }, { batches: ['imported'] }]],
  ])('in %s of %j', async (workflow, input, activity, args) =>
    expect((await carryOut(workflow, input)).given(activity)).toEqual([args]),
  );

  test('in a tournament, where each pair meets once', async () => {
    const trace = await carryOut('tournament', { entrants: ['a', 'b', 'c'] });
    expect(matchupsOf(trace)).toEqual(['a v b', 'a v c', 'b v c']);
    expect(trace.given('scoreTournament')).toEqual([
      [
        ['A', 'B', 'C'],
        ['evaluation-1', 'evaluation-2', 'evaluation-3'],
      ],
    ]);
  });

  test('in a league, where each generation starts from the champion, on deals of its own', async () => {
    const trace = await pipeline({ use: { sft_model: 'mine' }, generations: 3 }, { promotes: [1, 3] });
    const champions = ['mine', 'model-1', 'model-1'];
    const battles = trace.callsOf('battle').map(({ config }) => config);
    expect(battles.map(({ use }) => use.champion)).toEqual(champions);
    expect(new Set(battles.map(({ seed }) => seed)).size).toBe(3);
    expect(trace.given('train')).toEqual(
      champions.map((base, index) => [{ objective: 'kto', dataset: `kto-rows-${index + 1}`, base }]),
    );
    expect(trace.given('challenge')).toEqual(
      [1, 2, 3].map((n) => [
        { generation: n, candidate: `model-${n}`, battle_batch_id: `battle-${n}`, dataset_id: `kto-rows-${n}` },
      ]),
    );
    expect(trace.callsOf('evaluate')).toMatchObject([
      { args: [{ candidate: 'kto', baseline: 'model-1' }], config: { use: { kto_model: 'model-3' } } },
    ]);
  });
});

describe.concurrent('the run’s own matchup is evaluated first', () => {
  const also = (...pairs) => ({ also: pairs.map(([candidate, baseline]) => ({ candidate, baseline })) });

  test('and one that repeats it, under any name, is skipped', async () => {
    const evaluation = also(
      ['kto', 'random'],
      ['kto', 'sft'],
      ['kto', 'champion'],
      ['kto', 'random'],
      ['sft', 'random'],
    );
    const trace = await pipeline({ use: { sft_model: 'mine', kto_model: 'tuned' }, evaluation });
    expect(matchupsOf(trace)).toEqual(['kto v sft', 'kto v random', 'sft v random']);
  });

  test('unless no model was promoted, which also skips those that lack a model or set one against itself', async () => {
    const evaluation = also(['kto', 'random'], ['champion', 'sft'], ['champion', 'random']);
    const trace = await pipeline({ use: { sft_model: 'mine' }, generations: 1, evaluation });
    expect(matchupsOf(trace)).toEqual(['champion v random']);
  });

  test.each([
    [{ grpo }, [['grpo-village', 'village', 'sensible']]],
    [{ grpo, use: { grpo_model: 'tuned' } }, [['tuned', 'village', 'sensible']]],
    [
      { grpo: { learners: ['village', 'werewolves'] } },
      [
        ['grpo-village', 'village', 'model-1'],
        ['grpo-werewolves', 'werewolves', 'model-1'],
      ],
    ],
  ])('for each learner of %j, on its own side', async (config, learners) => {
    const { given } = await pipeline({ ...config, demonstrations, evaluation: also(['grpo', 'random']) });
    expect(given('evaluate').flat()).toEqual([
      ...learners.map(([candidate, side, opponent]) => ({ candidate, baseline: 'model-1', side, opponent })),
      { candidate: 'grpo', baseline: 'random' },
    ]);
  });
});

describe.concurrent('a run is closed', () => {
  const throwing = (error) => () => classifyingErrors(() => Promise.reject(error));
  const givingUp = () => Promise.reject(ApplicationFailure.nonRetryable('Why.'));
  const cancelling = async ({ run }) => {
    await client.workflow.getHandle(run.id).cancel();
    for (; ; await sleep(50)) heartbeat();
  };

  test('as finished, with its result', async () => {
    const { run, outcomes } = await carryOut('battle', {});
    expect(outcomes).toEqual([{ status: 'finished', result: { run_id: run.id, batch: 'battle-1' } }]);
  });

  describe.each([
    ['a pipeline', null],
    ['a generation', 2],
  ])('from within %s', (_name, generations) =>
    test.each([
      ['failed', 'an InputError', throwing(new InputError('Why.')), 'Why.'],
      ['stopped', 'a RunStopped', throwing(new RunStopped('Why.')), 'Why.'],
      ['stopped', 'any other error', givingUp, 'Why.'],
      ['cancelled', 'makto runs cancel', throwing(new RunCancelled('Why.')), 'It was cancelled.'],
      ['cancelled', 'Temporal’s own cancellation', cancelling, 'It was cancelled.'],
    ])('as %s by %s, and no later stage runs', async (status, _cause, extract, message) => {
      const { outcomes, stages, error } = await pipeline(
        { use: { sft_model: 'mine' }, generations },
        { during: { extract } },
      );
      expect([outcomes, stages, error?.name]).toEqual([
        [{ status, error: message }],
        ['battle', 'label'],
        'WorkflowFailedError',
      ]);
    }),
  );

  test('before any stage, if its preflight fails', async () =>
    expect(await pipeline({ records }, { during: { preflight: throwing(new InputError('Why.')) } })).toMatchObject({
      outcomes: [{ status: 'failed', error: 'Why.' }],
      stages: [],
    }));
});
