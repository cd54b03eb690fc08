import { basename } from 'node:path';
import { groupBy, isEqual, pick, sumBy, uniq, uniqWith } from 'es-toolkit';
import { specOf } from '../agents/resolve.js';
import { costOf, isRemote } from '../agents/spec.js';
import { importerOf, pluginOf } from '../config/plugins.js';
import { type LoadedConfig, withPlugin } from '../config/schema.js';
import { findRecords } from '../exchange/import.js';
import { speechChecksOf } from '../labels/context.js';
import { visibleGpus } from '../runtime/gpus.js';
import type { Limits } from '../stage/budget.js';
import { AMONG_GAMES } from '../store/games.js';
import { type GameFilter, gameFilter, ownGames } from '../store/selection.js';
import type { Workspace } from '../store/workspace.js';
import type { Fit } from './fit.js';
import { fitOf } from './fit.js';
import { gpusAskedFor } from './gpu-plan.js';
import type { Run } from './request.js';
import { BYTES_A_TOKEN, SAMPLE_GAMES, type SampleTurn, samplePlay } from './sample-play.js';
import { identityOf } from './shared-steps.js';
import { type Step, stepsOf } from './steps.js';
import { isSweep, runsOf } from './sweep-runs.js';

/** Of speeches, about this share is labelled good, and goes to the judge. */
const GOOD_SPEECHES = 0.5;
/** A fork stops, on average, after about this share of the rounds that it may play. */
const ROUNDS_PLAYED = 0.3;
const VERDICT_TOKENS = 300;
/** Stands for whoever played some stored games. */
const STORED_AGENTS = 'their agents';

interface Usage {
  calls: number;
  prompt_tokens: number;
  completion_tokens: number;
}

/** `dollars` is null for a remote agent with no price. */
type Call = Usage & { stage: string; agent: string; dollars: number | null };

export interface Estimate extends Fit {
  stages: Call[];
  calls: number;
  tokens: number;
  dollars: number;
  /** The limits that the run would be expected to stop at. */
  exceeds: (keyof Limits)[];
  gpus: { visible: number; planned_for: number };
}

/** What a run would call, cost and occupy if none of its work were stored yet. Nothing is started or written. */
export async function estimateRun(workspace: Workspace, run: Run): Promise<Estimate> {
  const runs: Run[] = isSweep(run) ? runsOf(run) : [run];
  const calls: Call[] = [];
  const fits: Fit[] = [];
  const { length: visible } = await visibleGpus();
  // With no GPU visible, plan for as many as the config asks for.
  const planned_for = visible || Math.max(...runs.map(({ config }) => gpusAskedFor(withPlugin(config))));
  const counted = new Set<string>();
  for (const each of runs) {
    const steps = stepsOf(each).filter((step) => !counted.has(identityOf(each, step)));
    for (const step of steps) counted.add(identityOf(each, step));
    calls.push(...(await callsOf(workspace, each, steps)));
    fits.push(await fitOf(workspace, each, steps, planned_for));
  }
  const stages = Object.values(groupBy(calls, ({ stage, agent }) => `${stage}/${agent}`)).map((like) => {
    const { stage, agent } = like[0] as Call;
    const total = (key: keyof Usage): number => Math.round(sumBy(like, (call) => call[key]));
    const dollars = like.some((call) => call.dollars === null) ? null : sumBy(like, (call) => call.dollars ?? 0);
    return {
      stage,
      agent,
      calls: total('calls'),
      prompt_tokens: total('prompt_tokens'),
      completion_tokens: total('completion_tokens'),
      dollars,
    };
  });
  const totals = {
    calls: sumBy(stages, (line) => line.calls),
    tokens: sumBy(stages, (line) => line.prompt_tokens + line.completion_tokens),
    dollars: sumBy(stages, (line) => line.dollars ?? 0),
  };
  const expected = { max_calls: totals.calls, max_total_tokens: totals.tokens, max_cost: totals.dollars };
  return {
    stages,
    ...totals,
    exceeds: (Object.keys(expected) as (keyof Limits)[]).filter((key) => expected[key] > (run.limits[key] ?? Infinity)),
    gpus: { visible, planned_for },
    placement: uniqWith(
      fits.flatMap(({ placement }) => placement),
      isEqual,
    ),
    disk: fits.flatMap(({ disk }) => disk),
    download_bytes: Math.max(...fits.map(({ download_bytes }) => download_bytes)),
    unsized: uniq(fits.flatMap(({ unsized }) => unsized)),
    warnings: uniq(fits.flatMap(({ warnings }) => warnings)),
    obstacles: uniq(fits.flatMap(({ obstacles }) => obstacles)),
  };
}

async function callsOf(workspace: Workspace, run: Run, steps: Step[]): Promise<Call[]> {
  const config = withPlugin(run.config);
  const calls: Call[] = [];
  for (const step of steps) {
    const games =
      ('games' in step ? step.games : undefined) ??
      (step.kind === 'training' ? 0 : await storedGames(workspace, run, step));
    const scale = (games * step.times) / SAMPLE_GAMES;
    for (const { agent, times, prompt_tokens, completion_tokens } of await sampleCalls(config, step)) {
      const spec = specOf(config, agent);
      if (!('max_tokens' in spec)) continue;
      const count = scale * times;
      const tokens = {
        prompt_tokens: count * prompt_tokens,
        completion_tokens: count * Math.min(completion_tokens, spec.max_tokens),
      };
      const unpriced = agent === STORED_AGENTS || (isRemote(spec) && !spec.price);
      const { dollars } = costOf(spec, tokens.prompt_tokens, tokens.completion_tokens);
      calls.push({ stage: step.stage, agent, calls: count, ...tokens, dollars: unpriced ? null : dollars });
    }
  }
  return calls;
}

/** The calls that a step makes for the sample's games. */
async function sampleCalls(config: LoadedConfig, step: Step): Promise<(SampleTurn & { times: number })[]> {
  if (step.kind === 'training') return [];
  const each = (turns: SampleTurn[], times: number, changes: (turn: SampleTurn) => Partial<SampleTurn> = () => ({})) =>
    turns.map((turn) => ({ ...turn, ...changes(turn), times }));
  if (step.kind === 'offline') {
    const turns = (await Promise.all(step.agents.map((agent) => samplePlay(config, { self_play: agent })))).flat();
    const asked = turns.filter((turn) => config.plugin.offlineTest?.asks(turn));
    return each(asked, 2);
  }
  const turns = await samplePlay(config, step.seating ?? { self_play: STORED_AGENTS }, step.stage === 'evaluate');
  if (step.kind === 'games') return each(turns, 1);

  const learners = config.kto_dataset.agents ?? ['champion', 'sft'];
  const own = turns.filter(({ agent }) => agent === STORED_AGENTS || learners.includes(agent));
  if (step.kind === 'verdicts') {
    const { batch_size } = config.verification;
    const speeches = own.filter(({ kind }) => kind === 'speech');
    const rubricTokens = (speechChecksOf(config)?.rubric.length ?? 0) / BYTES_A_TOKEN;
    return each(speeches, GOOD_SPEECHES / batch_size, (speech) => ({
      agent: step.agents[0],
      prompt_tokens: rubricTokens + batch_size * (speech.prompt_tokens + speech.completion_tokens),
      completion_tokens: batch_size * VERDICT_TOKENS,
    }));
  }
  // Assumes that a fork has half a game left, and that some sampled answer differs from the given one.
  const { turns_per_game, alternatives, rollouts, rollout_agent } = config.labels.counterfactual;
  const forks = Math.min(turns_per_game, own.length / SAMPLE_GAMES);
  return [
    ...each(own, (forks * alternatives * SAMPLE_GAMES) / own.length),
    ...each(turns, forks * rollouts * ROUNDS_PLAYED, ({ agent }) => ({ agent: rollout_agent ?? agent })),
  ];
}

/** How many games, stored or yet to be imported, a step would work on. */
async function storedGames(workspace: Workspace, { workflow, config, args }: Run, step: Step): Promise<number> {
  const { batch } = config.use;
  const fromRecords = workflow === 'makto' && (step.kind === 'offline' || !batch);
  const records = fromRecords ? config.records : ('records' in args && args.records) || [];
  if (records.length > 0) {
    const importer = importerOf(pluginOf(config.game));
    const { length } = (await findRecords(records, importer)).filter(
      (file) => basename(file) === importer.humanGameFile(config.game),
    );
    const { held_out } = config.sft_dataset;
    const heldOut = held_out < 1 ? Math.ceil(held_out * length) : held_out;
    return fromRecords ? (step.kind === 'offline' ? heldOut : length - heldOut) : length;
  }
  const filter =
    workflow === 'makto' && batch
      ? { batches: [batch] }
      : (pick(args as GameFilter, gameFilter.keyof().options) as GameFilter);
  const games = await ownGames({ workspace, config }, filter);
  if (step.kind !== 'offline') return games.length;
  const human = await workspace.query(
    `SELECT 1 FROM games WHERE ${AMONG_GAMES} AND source = 'expert' AND language = $language`,
    { games, language: String(config.game.language) },
  );
  return human.length;
}
