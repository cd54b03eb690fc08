import { type Command, Option } from 'commander';
import { filterIn, oneMore } from '../options.js';
import { command, filtered, overridable } from './shared.js';

const PSEUDONYMS = ['--pseudonyms', "write person-1, person-2 and so on in place of people's names"] as const;

/** The commands that only read the workspace. */
export function addReports(program: Command): void {
  filtered(command(program, 'stats', 'win rates, ratings, behaviour and spending over stored games'))
    .option('--game <name>', 'which game, if several are stored')
    .option('--anchor <agent>', 'rate the others against this agent, rather than against the mean')
    .action(async (options) =>
      (await import('../stats.js')).showStats({ ...filterIn(options), game: options.game }, options),
    );

  command(program, 'compare [runs...]', 'one table of the variants of a sweep (the latest by default), or of any runs')
    .option('--baseline <variant>', 'the variant, or the run, to take differences from')
    .option('--metric <name>', 'only this metric (repeatable)', oneMore)
    .option('--out <dir>', 'also write Markdown, LaTeX, CSV and a plot into a new or empty folder')
    .action(async (runs, options) => (await import('../compare.js')).showComparison(runs, options));

  command(program, 'monitor [run]', "watch an online training's pool and rewards (the latest one's by default)").action(
    async (run, options) => (await import('../monitor.js')).showMonitor(run, options),
  );

  const labels = command(program, 'labels', 'look into label sets');
  filtered(
    command(labels, 'diff <from> <to>', 'what changed between two rule sets, or RULES:VERIFIER, and under which rule'),
  ).action(async (from, to, options) =>
    (await import('../label-diff.js')).showLabelDiff(from, to, filterIn(options), options),
  );

  overridable(
    filtered(
      command(labels, 'try [rules]', 'show how some rules would label stored games, at no cost'),
      "only this agent's turns",
    ),
  )
    .option('--config <config>', 'take the game, and by default the rules, from a config')
    .option('--against <rules>', "the rule set to compare with (default: the game's own)")
    .option('--judge [verifier]', "report on a judge's stored verdicts instead")
    .action(async (rules, options) =>
      (await import('../label-trial.js')).showLabelTrial(rules, filterIn(options), options),
    );

  overridable(command(program, 'prompts [config]', "print some of a game's prompts, as an agent would be sent them"))
    .option('--agent <name>', "with this agent's system prompt and wording (default: the run's own models)")
    .action(async (config, options) => (await import('../prompts.js')).showPrompts({ ...options, config }));

  command(program, 'lineage <id>', 'trace a model, dataset, batch, game or GAME/TURN to what made it and what it made')
    .option('--rows', 'list every row, with its turn, rule and verdict')
    .action(async (id, options) => (await import('../lineage.js')).showLineage(id, options));

  command(program, 'sql <query>', 'query the workspace')
    .option('--out <file>', 'write the result to a new .csv or .parquet file')
    .action(async (query, options) => (await import('../sql.js')).runSql(query, options));

  const exports = command(program, 'export', 'write stored data in a format that other programs read');
  const exported = (usage: string, description: string): Command =>
    command(exports, usage, description).requiredOption('--out <dir>', 'a new or empty folder');
  const oneOf = (flags: string, description: string, choices: string[]): Option =>
    new Option(flags, description).choices(choices).default(choices[0]);

  filtered(exported('games', "write games as the original release's log folders"))
    .option('--format <name>', 'the format', 'original')
    .option(...PSEUDONYMS)
    .action(async (options) => (await import('../export.js')).writeGames(filterIn(options), options));

  filtered(exported('people', 'write the seats, turns and guesses of games with people as CSV files'))
    .option(...PSEUDONYMS)
    .action(async (options) => (await import('../export.js')).writePeople(filterIn(options), options));

  exported('dataset <id>', 'write an SFT, KTO or DPO dataset for another trainer')
    .option(...PSEUDONYMS)
    .addOption(oneOf('--format <name>', 'the type of file', ['jsonl', 'parquet', 'arrow', 'csv']))
    .addOption(oneOf('--for <trainer>', 'whose columns to write', ['trl', 'llama-factory']))
    .action(async (id, options) => (await import('../export.js')).writeDataset(id, options));

  exported('model <id>', 'write a trained model, merged, with a model card').action(async (id, options) =>
    (await import('../export.js')).writeModel(id, options),
  );
}
