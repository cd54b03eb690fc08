import { isPlainObject, omit, range } from 'es-toolkit';
import { z } from 'zod';
import { LIMIT_FIELDS } from '../agents/billing.js';
import { exportedAgent } from '../agents/code/agent.js';
import { placesOfKeys } from '../agents/keys.js';
import { ownPartsOf } from '../agents/own-parts.js';
import { declaredAgent } from '../agents/resolve.js';
import { builtInAgents } from '../agents/spec.js';
import { setupFor } from '../arena/schedule.js';
import { agentsIn, isBySide, teamsOf } from '../arena/seating.js';
import { ruleSetOf, ruleSetsOf } from '../labels/context.js';
import { namesModule } from '../labels/own-rules.js';
import type { GamePlugin } from '../plugins/plugin.js';
import { isPython } from '../runtime/own-module.js';
import type { Fail } from '../settings/fields.js';
import { EARLIER_CHAMPIONS, ownModels } from '../settings/own-models.js';
import { dealOf } from '../studies/seating.js';
import { standInOf } from '../studies/settings.js';
import { learnerSides } from '../training/online/learners.js';
import { OBJECTIVE_NAMES } from '../training/settings.js';
import { lacksHook, titleOf } from './plugins.js';
import type { LoadedConfig } from './schema.js';
import { type Config, configFields, withPlugin } from './schema.js';

/** A whole config: each setting, and then whether they agree. */
export const configSchema = configFields.pipe(
  z.custom<Config>().superRefine((config, context) => {
    const fail: Fail = (path, message) => context.addIssue({ code: 'custom', path, message });
    const loaded = withPlugin(config);
    for (const check of [
      checkKeys,
      checkAgents,
      checkExtraBodies,
      checkSides,
      checkGame,
      checkBoards,
      checkGenerations,
      checkGrpo,
      checkTrainers,
      checkStudy,
    ])
      check(loaded, fail);
  }),
);

function checkAgents(config: LoadedConfig, fail: Fail): void {
  const game = config.plugin.game;
  const known = [...Object.keys(config.agents), ...Object.keys(builtInAgents(game))];
  const check = (path: PropertyKey[], agents: (string | null | undefined)[], ...alsoKnown: string[]): void => {
    const allowed = [...alsoKnown, ...known];
    for (const agent of agents) {
      if (agent && !allowed.includes(agent))
        fail(path, `there is no agent "${agent}"; choose from ${allowed.join(', ')}, or add it under agents`);
    }
  };
  const ownNames = [...ownModels({}).keys()];
  for (const own of [...ownNames, EARLIER_CHAMPIONS].filter((own) => own in config.agents))
    fail(['agents', own], "this name is kept for the run's own model");
  for (const [name, spec] of Object.entries(config.agents)) {
    if (spec.type === 'scripted' && !game.scripts.includes(spec.script))
      fail(['agents', name, 'script'], `expected one of the scripts of ${game.name}: ${game.scripts.join(', ')}`);
  }
  const { seating } = config.battle;
  check(['demonstrations', 'agent'], [config.demonstrations?.agent]);
  check(['battle', 'seating'], agentsIn(seating), 'sft', 'champion', ...('pool' in seating ? [EARLIER_CHAMPIONS] : []));
  check(['labels', 'counterfactual', 'rollout_agent'], [config.labels.counterfactual.rollout_agent], 'sft', 'champion');
  check(['study', 'models'], config.study?.models ?? [], 'sft', 'champion');
  check(['study', 'stand_in'], [config.study?.stand_in], 'sft', 'champion');
  check(['verification', 'judge'], [config.verification.judge]);
  check(['grpo', 'opponent'], [config.grpo?.opponent], 'sft');
  check(
    ['evaluation', 'also'],
    config.evaluation.also.flatMap(({ candidate, baseline, opponent }) => [candidate, baseline, opponent]),
    ...ownNames,
  );
  const judge = declaredAgent(config, config.verification.judge ?? '');
  if (judge && !('model' in judge)) fail(['verification', 'judge'], 'a judge must be a language model');
  else if (judge && ownPartsOf(judge).sources.length > 0)
    fail(['verification', 'judge'], 'a judge takes no system_prompt, wording or code: give it verification.rubric');
  if (config.verification.rubric && !judge)
    fail(['verification', 'rubric'], 'name the model that applies it, in judge');
  const specs = [
    [['sampling'], config.sampling] as const,
    ...Object.entries(config.agents).map(([name, spec]) => [['agents', name], spec] as const),
  ];
  for (const [path, spec] of specs) {
    const { code } = ownPartsOf(spec);
    if (code && !isPython(code.files[0]?.file as string)) exportedAgent(code);
    if (!code && 'options' in spec) fail([...path, 'options'], "these are for the agent's code, and it has none");
  }
}

function checkKeys({ plugin: _plugin, ...config }: LoadedConfig, fail: Fail): void {
  for (const path of placesOfKeys(config)) {
    const remedy = path.includes('extra_body')
      ? 'put it in an environment variable, and write {from_env: NAME} here'
      : 'give it through the environment, as with api_key_env';
    fail(path, `this looks like a key, and a config is stored with its run: ${remedy}`);
  }
}

function checkExtraBodies({ sampling, agents }: LoadedConfig, fail: Fail): void {
  const bodies = Object.entries(agents).flatMap(([name, spec]) =>
    'extra_body' in spec ? [{ path: ['agents', name, 'extra_body'], body: spec.extra_body }] : [],
  );
  for (const { path, body } of [{ path: ['sampling', 'extra_body'], body: sampling.extra_body }, ...bodies]) {
    if (!isPlainObject(body.chat_template_kwargs ?? {}))
      fail([...path, 'chat_template_kwargs'], 'expected settings, such as {enable_thinking: false}');
    for (const field of LIMIT_FIELDS.filter((field) => field in body && !(Number(body[field]) >= 1)))
      fail([...path, field], 'expected a number from 1 up: without a limit, no budget can be kept');
    for (const field of ['messages', 'stream', 'truncate_prompt_tokens'].filter((field) => body[field]))
      fail([...path, field], 'leave this out: a turn is stored with the whole prompt and reply of one request');
  }
}

function checkSides(config: LoadedConfig, fail: Fail): void {
  const game = config.plugin.game;
  const check = (path: PropertyKey[], side: string | undefined, problem = 'there is no such side'): void => {
    if (side && !game.sides.includes(side))
      fail(path, `${problem}; the sides of ${game.name} are ${game.sides.join(', ')}`);
  };
  const { seating } = config.battle;
  if (isBySide(seating)) {
    const named = Object.keys(teamsOf(seating));
    for (const side of named)
      check(['battle', 'seating', side], side, 'unknown key: expected self_play, pool, seats or sides');
    for (const side of game.sides.filter((side) => !named.includes(side)))
      fail(['battle', 'seating', side], 'is missing');
  }
  if ('seats' in seating) {
    // A game may draw tables of several sizes.
    const sizes = new Set(
      range(Math.min(config.battle.games, 100)).map((index) => {
        const { options, seed } = setupFor(config, 'battle', index);
        return game.start(options, seed).seats.length;
      }),
    );
    if ([...sizes].some((size) => size !== seating.seats.length))
      fail(['battle', 'seating', 'seats'], `the board has ${[...sizes].sort().join(' or ')} seats`);
  }
  for (const side of Object.keys(config.grpo?.learners ?? {}))
    check(['grpo', 'learners'], side, `there is no side "${side}"`);
  for (const [index, { side }] of config.evaluation.also.entries()) check(['evaluation', 'also', index, 'side'], side);
}

function checkGame(config: LoadedConfig, fail: Fail): void {
  const { plugin, battle, labels, kto_dataset, records, evaluation } = config;
  plugin.checkConfig?.(config, fail);
  if (kto_dataset.source === 'demonstrations' && !config.demonstrations)
    fail(['kto_dataset', 'source'], 'there are none: say who plays them, and how many, under demonstrations');
  const needed: [key: string, isSet: unknown, hook: keyof GamePlugin][] = [
    ['battle.seating.replace', 'replace' in battle.seating && battle.seating.replace, 'namedSeats'],
    ['records', records.length > 0, 'importer'],
    ['evaluation.offline', evaluation.offline, 'offlineTest'],
  ];
  for (const [key, isSet, hook] of needed)
    if (isSet && !plugin[hook]) fail(key.split('.'), lacksHook(plugin, hook, 'this'));
  const choose = (path: string[], given: unknown, choices: string[]): void => {
    if (typeof given === 'string' && !choices.includes(given))
      fail(path, `${titleOf(plugin)} has no "${given}"; choose from ${choices.join(', ')}`);
  };
  if (namesModule(labels.rules)) ruleSetOf(config);
  else choose(['labels', 'rules'], labels.rules, Object.keys(ruleSetsOf(plugin)));
  choose(['kto_dataset', 'balance'], kto_dataset.balance, ['none', ...Object.keys(plugin.balancePresets ?? {})]);
}

function checkBoards({ plugin, game, evaluation, demonstrations }: LoadedConfig, fail: Fail): void {
  const check = (path: PropertyKey[], board: unknown): void => {
    const { data, error } = plugin.game.settings.safeParse({ ...omit(game, ['module']), board });
    if (error || !('board' in (data as object))) fail(path, error?.issues[0]?.message ?? `${game.name} has no boards`);
  };
  if (evaluation.board) check(['evaluation', 'board'], evaluation.board);
  for (const [index, board] of demonstrations?.boards?.entries() ?? [])
    check(['demonstrations', 'boards', index], board);
}

function checkGenerations(config: LoadedConfig, fail: Fail): void {
  const { generations, use, kto_dataset, objective } = config;
  if (!generations) return;
  if (config[objective].extend) fail([objective, 'extend'], 'each generation trains a new model: leave this out');
  const once = (['batch', 'kto_dataset', 'kto_model'] as const).find((stage) => use[stage]);
  if (once) fail(['use', once], 'each generation makes its own: to go on from a model, name it in use.champion');
  if (kto_dataset.source !== 'battles') fail(['kto_dataset', 'source'], 'generations learn from battles');
}

function checkGrpo(config: LoadedConfig, fail: Fail): void {
  const { grpo, sampling, generations, use } = config;
  if (!grpo) return;
  const learners = learnerSides(config);
  const others = grpo.self_play ? [] : config.plugin.game.sides.filter((side) => !learners.includes(side));
  if (grpo.self_play && Object.keys(grpo.learners).length > 0)
    fail(['grpo', 'learners'], 'in self-play one model learns every side: leave this out');
  if (grpo.self_play && config.plugin.game.sides.length < 2)
    fail(['grpo', 'self_play'], `${config.game.name} has one side, so there is nobody to play against`);
  if (grpo.earlier_versions && !grpo.self_play) fail(['grpo', 'earlier_versions'], 'these are for self_play: true');
  if (others.length > 0 && !grpo.opponent)
    fail(['grpo', 'opponent'], `name the agent who plays the ${others.join(' and ')}, or set self_play: true`);
  if (others.length === 0 && grpo.opponent && !grpo.self_play)
    fail(['grpo', 'opponent'], 'every side learns, so there is no seat for one');
  if (declaredAgent(config, grpo.opponent ?? '')?.type === 'human') fail(['grpo', 'opponent'], 'it cannot be a person');
  if (grpo.base && (use.sft_model || config.demonstrations))
    fail(['grpo', 'base'], 'it skips the warm start: for one, name the model in sft.base, and leave this out');
  if (use.grpo_model && learners.length > 1) fail(['use', 'grpo_model'], 'it stands for one learner only');
  if (grpo.extend && learners.length > 1)
    fail(
      ['grpo', 'extend'],
      'it is for one learner: name its side in grpo.learners, and the other model as grpo.opponent',
    );
  if (grpo.minibatches > grpo.tasks)
    fail(['grpo', 'minibatches'], 'a minibatch holds whole groups: give at most grpo.tasks');
  if (generations)
    fail(['generations'], 'generations are for offline objectives: leave out one of generations and grpo');
  if (
    [config.serving, ...Object.values(grpo.learners).map(({ serving }) => serving)].some((each) => each?.quantization)
  )
    fail(['serving', 'quantization'], 'in online training a server must compute what its trainer does: leave this out');
  if (sampling.temperature === 0) fail(['sampling', 'temperature'], 'at 0 the episodes of a group would not differ');
  if (!['schema', 'text'].includes(sampling.answer_format))
    fail(
      ['sampling', 'answer_format'],
      'a model in training answers by schema or text, whose constraints the trainer can replay',
    );
}

function checkTrainers(config: LoadedConfig, fail: Fail): void {
  for (const name of OBJECTIVE_NAMES) {
    const { quantization, lora, machines = 1, torchrun_args, sharding } = config[name];
    if (quantization && !lora)
      fail([name, 'quantization'], 'rounded weights cannot be trained: set lora too, such as {rank: 16}');
    if (quantization && sharding === 'fsdp') fail([name, 'quantization'], 'this cannot be used with sharding: fsdp');
    if (machines > 1 && torchrun_args.length > 0)
      fail([name, 'torchrun_args'], 'leave this out, since machines gives torchrun its arguments');
  }
  for (const name of [...OBJECTIVE_NAMES, 'grpo'] as const)
    if (config[name]?.optimizer === 'adamw_8bit' && config[name].sharding === 'fsdp')
      fail([name, 'optimizer'], 'adamw_8bit cannot be used with sharding: fsdp');
}

function checkStudy(config: LoadedConfig, fail: Fail): void {
  const { study } = config;
  if (!study) return;
  const taken = study.people.find((person) => declaredAgent(config, person) || ownModels({}).has(person));
  if (taken)
    fail(
      ['study', 'people'],
      `"${taken}" is the name of an agent: people need names of their own, and no entry under agents`,
    );
  for (const name of [...study.models, standInOf(study)].filter(
    (each) => declaredAgent(config, each)?.type === 'human',
  ))
    fail(['study', 'models'], `"${name}" is a person: list people under study.people`);
  const deals = range(1, Math.min(study.games, 100) + 1).map((round) => dealOf(config, round));
  const [most, fewest] = [
    Math.max(...deals.map(({ places }) => places)),
    Math.min(...deals.map(({ seats }) => seats.length)),
  ];
  if (study.people.length < most)
    fail(['study', 'people'], `in teams they must fill a side, which takes ${most} people`);
  if (study.seating === 'mixed' && study.people.length >= fewest)
    fail(['study', 'people'], `the board has ${fewest} seats, and one at least is for a model`);
}
