import { isEqual, range, uniq, uniqWith } from 'es-toolkit';
import { agentsIn, bySide, type Seating, withEarlierChampions } from '../arena/seating.js';
import type { Config, LoadedConfig } from '../config/schema.js';
import { withPlugin } from '../config/schema.js';
import type { Matchup } from '../evaluation/matchups.js';
import { ruleSetOf, speechChecksOf } from '../labels/context.js';
import { settingsOf } from '../settings/game.js';
import { dealOf } from '../studies/seating.js';
import { type Study, standInOf } from '../studies/settings.js';
import { learnerSides, SELF_PLAY, testedSide, validationTasks } from '../training/online/learners.js';
import type { GrpoSettings } from '../training/online/settings.js';
import { resamplingRounds } from '../training/online/settings.js';
import type { ObjectiveName } from '../training/settings.js';
import { OBJECTIVES } from '../training/settings.js';
import type { Stage } from './plan.js';
import { generationOf, planOf } from './plan.js';
import type { Run } from './request.js';

/** What a stage needs of models or GPUs, foreseen from the request alone. `games` is missing where they are stored ones. */
export type Step = { stage: Stage; times: number; agents: string[] } & (
  | { kind: 'games'; seating: Seating; games: number }
  | { kind: 'forks' | 'verdicts'; seating?: Seating; games?: number }
  | { kind: 'offline' }
  | { kind: 'training'; objective: ObjectiveName }
);

const USUAL_VALIDATIONS = 10;

/** What a learner is called before its model has an id. */
export const learnerName = (side: string): string => `the ${side} learner`;

/** Names in a step's `agents` that stand for models yet to come. */
export const isPlaceholder = {
  learner: (agent: string): boolean => /^the .* learner$/.test(agent),
  champion: (agent: string): boolean => /^earlier champion \d+$/.test(agent),
};

export type Queue = keyof Config['task_queues'];

/** A model that plays while it trains is served on its trainer's machine. */
export const queueOf = ({ stage }: Step): Queue => (stage === 'grpo' || stage in OBJECTIVES ? 'training' : 'serving');

const games = (stage: Stage, seating: Seating, count: number): Step => ({
  kind: 'games',
  stage,
  times: 1,
  agents: agentsIn(seating),
  seating,
  games: count,
});
function pairs(
  config: LoadedConfig,
  stage: Stage,
  { candidate, baseline, side, opponent }: Matchup,
  count: number,
): Step[] {
  const { sides } = config.plugin.game;
  const seatings = (side ? [side] : sides).flatMap((held) =>
    [
      [candidate, baseline],
      [baseline, candidate],
    ].map(([agent, rival]) =>
      bySide(Object.fromEntries(sides.map((each) => [each, (each === held ? agent : (opponent ?? rival)) as string]))),
    ),
  );
  return uniqWith(seatings, isEqual).map((seating) => games(stage, seating, count));
}
const offline = (...agents: (string | undefined)[]): Step => ({
  kind: 'offline',
  stage: 'offline',
  times: 1,
  agents: agents.filter((agent) => agent !== undefined),
});

function evaluation(config: LoadedConfig, matchup: Matchup): Step[] {
  const { baseline, opponent, pairs: count = config.evaluation.pairs } = matchup;
  const mirror = config.evaluation.mirror && !opponent ? [games('evaluate', { self_play: baseline }, count)] : [];
  return [...pairs(config, 'evaluate', matchup, count), ...mirror];
}

function online(config: LoadedConfig, grpo: GrpoSettings): Step[] {
  const learners = learnerSides(config);
  const agentOf = (side: string): string =>
    grpo.self_play ? learnerName(SELF_PLAY) : learners.includes(side) ? learnerName(side) : (grpo.opponent as string);
  const seating = bySide(Object.fromEntries(config.plugin.game.sides.map((side) => [side, agentOf(side)])));
  const validations = grpo.validate_every
    ? (1 + Math.ceil(grpo.updates / grpo.validate_every)) * validationTasks(config)
    : 0;
  // Assumes that half of each round's groups have no signal, and are replaced.
  const rollouts = grpo.updates * grpo.tasks * grpo.group_size * (2 - 2 ** -resamplingRounds(grpo));
  if (!grpo.self_play || !grpo.opponent) return [games('grpo', seating, rollouts + validations)];
  const against = Object.fromEntries(config.plugin.game.sides.slice(1).map((side) => [side, grpo.opponent as string]));
  return [games('grpo', seating, rollouts), games('grpo', { ...seating, ...against }, validations)];
}

/** The seating of a run's last battle, when the most champions have gone before. */
function fullestSeating({ battle, use, generations, promotion }: LoadedConfig): Seating {
  const named = use.earlier_champions ?? [];
  const earlier = generations ? Math.min(promotion.champions_kept, named.length + generations - 1) : 0;
  return withEarlierChampions(
    battle.seating,
    generations ? range(earlier).map((index) => `earlier champion ${index + 1}`) : named,
  );
}

function studying(config: LoadedConfig, study: Study): Step[] {
  const seats = dealOf(config, 1).seats.map((name) => (study.people.includes(name) ? 'human' : name));
  return [{ ...games('study', { seats }, study.games), agents: uniq([...study.models, standInOf(study)]) }];
}

/** The games that a run labels, if it plays them itself. */
type Source = { seating?: Seating; games?: number };

function labelling(config: LoadedConfig, source: Source): Step[] {
  if (!ruleSetOf(config).forks) return [];
  const { rollout_agent } = config.labels.counterfactual;
  const agents = [...(source.seating ? agentsIn(source.seating) : []), ...(rollout_agent ? [rollout_agent] : [])];
  return [{ kind: 'forks', stage: 'label', times: 1, agents, ...source }];
}

function judging(config: LoadedConfig, source: Source): Step[] {
  const { judge } = config.verification;
  return judge && speechChecksOf(config)
    ? [{ kind: 'verdicts', stage: 'verify', times: 1, agents: [judge], ...source }]
    : [];
}

/** How often a training validates is known only once its rows are, so this assumes the usual number of times. */
function validationPlay(config: LoadedConfig, objective: ObjectiveName): Step[] {
  const { validation_pairs } = config[objective];
  if (!validation_pairs) return [];
  const [first, ...others] = config.plugin.game.sides;
  const teams = [[first, learnerName(objective)], ...others.map((side) => [side, learnerName('untrained')])];
  return [games(objective, bySide(Object.fromEntries(teams)), USUAL_VALIDATIONS * validation_pairs * teams.length)];
}

/** Whom a run compares, by the names that they have before it starts. */
function matchupsOf({ args, workflow }: Run, config: LoadedConfig): Matchup[] {
  if ('entrants' in args)
    return args.entrants.flatMap((candidate, index) =>
      args.entrants.slice(index + 1).map((baseline) => ({ candidate, baseline })),
    );
  if (workflow !== 'makto') return [args as Matchup];
  const { grpo, generations, use, evaluation } = config;
  const own = grpo
    ? learnerSides(config).map((side) => ({
        candidate: 'grpo',
        baseline: 'sft',
        side: testedSide(side),
        opponent: grpo.opponent ?? (grpo.self_play ? undefined : 'sft'),
      }))
    : [{ candidate: 'kto', baseline: generations || use.champion ? 'champion' : 'sft' }];
  return [...own, ...evaluation.also];
}

export function stepsOf(run: Run): Step[] {
  const [plan, config, { args }] = [planOf(run), withPlugin(run.config), run];
  const generations = plan.includes('promotion') ? config.generations : null;
  const battle = { seating: fullestSeating({ ...config, generations }), games: config.battle.games };
  const { agent = '', games: shown = 0 } = config.demonstrations ?? {};
  const demonstrations = { seating: { self_play: agent }, games: shown };
  const fromDemonstrations = plan.includes('demonstrate') && config.kto_dataset.source === 'demonstrations';
  const source = plan.includes('battle') ? battle : fromDemonstrations ? demonstrations : {};
  const stepsIn = (stage: Stage): Step[] => {
    switch (stage) {
      case 'import':
      case 'sft rows':
      case 'kto rows':
      case 'dpo rows':
      case 'rft rows':
        return [];
      case 'demonstrate':
        return [games(stage, demonstrations.seating, demonstrations.games)];
      case 'battle':
        return [games(stage, battle.seating, battle.games)];
      case 'study':
        return studying(config, config.study as Study);
      case 'label':
        return labelling(config, source);
      case 'verify':
        return judging(config, source);
      case 'promotion':
        return pairs(config, stage, { candidate: 'kto', baseline: 'champion' }, config.promotion.max_pairs);
      case 'grpo':
        return online(config, config.grpo as GrpoSettings);
      case 'offline': {
        const [{ candidate, baseline }] = matchupsOf(run, config) as [Matchup];
        return [offline(candidate), offline(baseline)];
      }
      case 'evaluate':
        if (!('rollouts' in args)) return matchupsOf(run, config).flatMap((matchup) => evaluation(config, matchup));
        return [
          games(
            stage,
            { self_play: args.candidate },
            args.rollouts * (config.plugin.game.heldOutTasks?.(settingsOf(config.game)) ?? 0),
          ),
        ];
      default:
        return [{ kind: 'training', stage, times: 1, agents: [], objective: stage }, ...validationPlay(config, stage)];
    }
  };
  return plan
    .flatMap(stepsIn)
    .map((step) => ({ ...step, times: (generationOf(config.objective).includes(step.stage) && generations) || 1 }));
}
