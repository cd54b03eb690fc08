import { Argument, type Command, Option } from 'commander';
import { PLAY_OBJECTIVES } from '../../datasets/settings.js';
import { OBJECTIVE_NAMES } from '../../training/settings.js';
import { decimal, filterIn, given, oneMore, varied, wholeNumber, wholeNumbers } from '../options.js';
import { defineEval } from './eval.js';
import { budgeted, command, detectOption, filtered, overridable, recordsOption, start } from './shared.js';

const RULES = ['--rules <name>', "one of the game's rule sets, such as outcome, or a module of your own"] as const;
const labelFlags = (rules?: string, agents?: string[]) => ({ 'labels.rules': rules, 'kto_dataset.agents': agents });

/** The commands that run as workflows. */
export function addStages(program: Command): void {
  const run = (usage: string, description: string): Command =>
    overridable(budgeted(command(program, usage, description)))
      .option('--seed <n>', 'the seed of everything random', wholeNumber)
      .option('--name <name>', 'a name for the run, and for the model or dataset that it makes')
      .option('--tag <tag>', 'a tag for the same (repeatable)', oneMore)
      .option('--dry-run', 'estimate calls and cost, and show which GPUs would be used; start nothing');
  const stage = (usage: string, description: string): Command =>
    run(usage, description).option('--config <config>', 'take settings from a config file or a shipped config');
  const overTurns = (usage: string, description: string): Command =>
    filtered(stage(usage, description), "only this agent's turns").option(...RULES);

  recordsOption(
    run('run [config]', 'run the whole pipeline from a config file or a shipped config (quickstart by default)'),
    'expert records or original logs to learn from',
  )
    .addOption(detectOption())
    .action((config, { records, detect, ...options }) =>
      start('makto', { ...options, config }, {}, { records, 'evaluation.pairs': detect }),
    );

  recordsOption(
    run('sweep [config]', "run a config's variants on several seeds, and compare them"),
    'expert records or original logs to learn from',
  )
    .option('--vary <key=values>', 'try each of these values, as in labels.rules=default,outcome (repeatable)', varied)
    .addOption(new Option('--seeds <list>', 'the seeds, such as 1,2,3').argParser(wholeNumbers).conflicts('seed'))
    .option('--baseline <variant>', 'the variant to take differences from (default: the first)')
    .addOption(detectOption())
    .action((config, { records, detect, vary, baseline, seeds, ...options }) => {
      const args = given({ vary, baseline, seeds: options.seed === undefined ? seeds : [options.seed] });
      return start('sweep', { ...options, config }, args, { records, 'evaluation.pairs': detect });
    });

  stage('import <paths...>', "store expert records and the original release's logs, found at any depth").action(
    (paths, options) => start('importGames', options, { paths }),
  );

  run('battle <config>', "play a batch of games, from one of our configs or one of the original release's")
    .option('--games <n>', 'how many games', wholeNumber)
    .option('--concurrency <n>', 'how many games at once', wholeNumber)
    .option('--model <model>', 'the model that plays as the agents "sft" and "champion"')
    .action((config, { games, concurrency, model, ...options }) => {
      const flags = { 'battle.games': games, 'battle.concurrency': concurrency, 'use.sft_model': model };
      return start('battle', { ...options, config }, {}, flags);
    });

  run('study <config>', 'have people play with models, and guess which seats those were')
    .option('--model <model>', 'the model that plays as the agents "sft" and "champion"')
    .action((config, { model, ...options }) => start('study', { ...options, config }, {}, { 'use.sft_model': model }));

  run(
    'rebuild <dataset>',
    'build a dataset again from the same games and settings, with the overrules of today',
  ).action(async (dataset, options) => (await import('../rebuild.js')).rebuildDataset(dataset, options));

  filtered(stage('extract', 'label good and bad actions, votes and speeches'))
    .option(...RULES)
    .action((options) => start('extract', options, filterIn(options), labelFlags(options.rules, options.agent)));

  overTurns('verify', 'check good speeches, by the judge if one is configured').action(({ agent, rules, ...options }) =>
    start('verify', options, filterIn(options), labelFlags(rules, agent)),
  );

  overTurns('dataset', 'build rows for an objective: all turns, labelled ones, pairs from forks, or good ones')
    .addArgument(new Argument('<objective>').choices(['sft', ...PLAY_OBJECTIVES]))
    .action((objective, { agent, rules, ...options }, cli) => {
      if (objective === 'sft' && rules)
        cli.error('error: to imitate only the turns that rules call good, use dataset rft');
      const flags = objective === 'sft' ? { 'sft_dataset.agents': agent } : labelFlags(rules, agent);
      return start('dataset', options, { objective, ...filterIn(options) }, flags);
    });

  stage('train', 'train a model on a dataset')
    .addArgument(new Argument('<objective>').choices(OBJECTIVE_NAMES))
    .requiredOption(
      '--dataset <id-or-path>',
      'a dataset in the workspace, a file of rows, or a folder with train and test files',
    )
    .option('--base <model>', 'the model to start from: a workspace id, a folder or a Hugging Face id')
    .action((objective, { dataset, base, ...options }) => start('train', options, { objective, dataset, base }));

  run('extend <model>', 'train a finished model for longer, from where it ended')
    .addOption(new Option('--epochs <n>', 'how many more epochs').argParser(decimal).conflicts('steps'))
    .option('--steps <n>', 'how many more steps, or for GRPO updates', wholeNumber)
    .action(async (model, options) => (await import('../extend.js')).extendModel(model, options));

  defineEval(
    stage('eval [agents...]', 'compare a candidate with a baseline on paired games, or score one model on puzzles'),
  );

  budgeted(command(program, 'resume [runs...]', 'carry every unfinished run, or the named ones, to the end')).action(
    async (ids, options) => (await import('../start.js')).resumeRuns(ids, options),
  );
}
