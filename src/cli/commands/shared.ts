import { type Command, type CommandOptions, Option } from 'commander';
import type { WorkflowName } from '../../runs/request.js';
import { dollars, moment, type Options, oneMore, pairsForDifference, setting, wholeNumber } from '../options.js';

// Temporal takes most of a second to load, so each command imports what it needs when it runs.

export const command = (parent: Command, usage: string, description: string, options?: CommandOptions): Command =>
  parent.command(usage, options).description(description);

export const budgeted = (cli: Command): Command =>
  cli
    .option('--max-calls <n>', 'stop, resumably, after this many model calls in all', wholeNumber)
    .option('--max-total-tokens <n>', 'stop, resumably, before using more tokens than this in all', wholeNumber)
    .option('--max-cost <usd>', 'stop, resumably, before spending more than this in all', dollars);

export const overridable = (cli: Command): Command =>
  cli.option('--set <key=value>', 'override a setting, such as battle.games=50 (repeatable)', setting);

export const filtered = (cli: Command, agents = 'only games in which this agent played'): Command =>
  cli
    .option('--batch <id>', 'only the games of this batch (repeatable)', oneMore)
    .option('--agent <name>', `${agents} (repeatable)`, oneMore)
    .option('--since <date>', 'only games stored on or after this date, in UTC', moment)
    .option('--until <date>', 'only games stored on or before this date', moment)
    .option('--where <sql>', 'only games that meet this condition on the games view');

export const recordsOption = (cli: Command, description: string): Command =>
  cli.option('--records <path>', `${description} (repeatable)`, oneMore);

/** `flags` are the config settings that the command's own options stand for. */
export async function start(workflow: WorkflowName, options: Options, args?: object, flags?: object): Promise<void> {
  const { requestFor, startRun } = await import('../start.js');
  await startRun(await requestFor(workflow, options, args, flags), options);
}

/** Its value arrives as the number of pairs. */
export const detectOption = (): Option =>
  new Option(
    '--detect <difference>',
    "evaluate on enough pairs to detect this difference between two agents' win rates, such as 0.05",
  ).argParser(pairsForDifference);
