import { type Command, InvalidArgumentError, Option } from 'commander';
import { decimal, given, wholeNumber } from '../options.js';
import { detectOption, recordsOption, start } from './shared.js';

const TASK_OPTIONS = [
  new Option('--tasks <file>', "evaluate one model on the val_tasks of a task file, in Explorer's format"),
  new Option('--model <name>', "a model behind OpenAI's API or --base-url, in place of an agent"),
  new Option('--base-url <url>', 'an OpenAI-compatible server'),
  new Option('--api-key-env <name>', 'the environment variable that holds its key'),
  new Option('--price <in,out>', 'its dollars per million tokens, for --max-cost').argParser(price),
  new Option('--mode <mode>', 'several episodes of each instance, or one').choices(['multi', 'single']),
  new Option('--rollouts <n>', 'trajectories of each instance, and the k of pass@k').argParser(wholeNumber),
  new Option('--parallel <n>', 'how many trajectories at once').argParser(wholeNumber),
  new Option('--temperature <t>', 'the sampling temperature').argParser(decimal),
  new Option('--top-p <p>', 'the nucleus of sampling').argParser(decimal),
  new Option('--max-response-length <n>', 'tokens that a trajectory may add to its first prompt').argParser(
    wholeNumber,
  ),
  new Option('--trajectory-timeout <s>', "seconds that a trajectory's answers may take in all").argParser(decimal),
  new Option('--reasoning-effort <level>', 'passed to the model as reasoning_effort'),
  new Option('--system-prompt <text>', 'in place of the usual one'),
  new Option('--out <dir>', 'where results and transcripts go (default: results)'),
];

function price(text: string): { input: number; output: number } {
  const [input, output, ...more] = text.split(',').map((part) => decimal(part.trim()));
  if (input === undefined || output === undefined || more.length > 0)
    throw new InvalidArgumentError('Expected two prices, such as 0.15,0.6.');
  return { input, output };
}

/** `makto eval`, whose options choose among four workflows. */
export function defineEval(command: Command): void {
  recordsOption(command, 'with --offline: the human games')
    .option('--pairs <n>', 'how many deals, each played from both sides', wholeNumber)
    .addOption(detectOption().conflicts(['pairs', 'offline']))
    .option('--board <name>', 'the board to play on')
    .option('--side <side>', 'compare the two on this side only')
    .option('--opponent <agent>', 'have both play this agent, rather than each other')
    .option('--tournament', 'play every pairing of two or more agents')
    .option('--offline', 'test one or two agents on the ballots of human games that they were not trained on');
  for (const option of TASK_OPTIONS)
    command.addOption(
      option
        .helpGroup('One model on puzzles:')
        .conflicts(['pairs', 'detect', 'board', 'side', 'opponent', 'tournament', 'offline', 'records']),
    );

  command.action(async (agents: string[], options, cli: Command) => {
    const { detect, pairs = detect, board, side, opponent, tournament, offline, records } = options;
    const [candidate, baseline] = agents;
    if (TASK_OPTIONS.some((option) => options[option.attributeName()] !== undefined)) {
      if (agents.length !== (options.model ? 0 : 1)) cli.error('error: name one agent or checkpoint, or give --model');
      if (!options.model && (options.baseUrl || options.apiKeyEnv || options.price))
        cli.error('error: --base-url, --api-key-env and --price are for --model');
      return (await import('../eval-tasks.js')).startTaskEvaluation(candidate, options);
    }
    const flags = { 'evaluation.pairs': pairs, 'game.board': board, 'evaluation.board': board };
    if (offline && (tournament || pairs || board))
      cli.error('error: --offline plays no games, so it takes no --tournament, --pairs or --board');
    if (records && !offline) cli.error('error: --records is for --offline');
    if ((side || opponent) && (offline || tournament))
      cli.error('error: --side and --opponent are for one candidate and one baseline');
    if (tournament) return start('tournament', options, { entrants: agents }, flags);
    if (!candidate || agents.length > 2 || (!baseline && !offline))
      cli.error('error: name a candidate and a baseline, or add --tournament for more, or --tasks for one');
    return offline
      ? start('testOffline', options, { candidate, baseline, records })
      : start('evaluate', options, given({ candidate, baseline, side, opponent }), flags);
  });
}
