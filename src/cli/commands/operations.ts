import { Argument, type Command, Option } from 'commander';
import { InputError } from '../../lib/errors.js';
import { duration, given, oneMore, wholeNumber } from '../options.js';
import { budgeted, command, overridable, recordsOption } from './shared.js';

/** The commands that look after runs, schedules and long-lived processes. */
export function addOperations(program: Command): void {
  addRuns(command(program, 'runs', 'list, show, follow and cancel runs'));
  addSchedules(command(program, 'schedule', 'run battles, extractions or pipelines on a timetable'));

  command(program, 'init', 'write a commented config, with a JSON Schema for editors')
    .option('--game <name>', 'write a working game of this name instead, with its test and a config')
    .addOption(
      new Option('--example <kind>', 'write a working example of one of these instead')
        .choices(['prompt', 'agent', 'rules', 'rubric', 'environment'])
        .conflicts('game'),
    )
    .option('--out <dir>', "the folder (default: this one, or the game's or example's name)")
    .action(async ({ game, example, ...options }) => {
      const { initConfig, initExample, initGame } = await import('../init.js');
      if (example) return initExample(example, options);
      await (game === undefined ? initConfig(options) : initGame(game, options));
    });

  overridable(
    command(program, 'doctor [config]', "check Node, Python, the GPU, Temporal and a config's endpoints"),
  ).action(async (config, options) => (await import('../doctor.js')).runDoctor({ ...options, config }));

  overridable(command(program, 'serve <model>', 'serve a model through the OpenAI protocol, until Ctrl-C'))
    .option('--config <config>', 'take the serving settings from a config')
    .option('--port <n>', 'the port to prefer', wholeNumber, 8000)
    .action(async (model, options) => (await import('../services.js')).serveModel(model, options));

  overridable(budgeted(command(program, 'ui', 'watch runs, read games, audit labels and take a seat, in a browser')))
    .option('--port <n>', 'the port (default: the first free one from 7860)', wholeNumber)
    .option('--host <address>', 'the address to listen on; any but loopback needs a token', '127.0.0.1')
    .option('--allow-host <name>', "another name of this server, such as a proxy's (repeatable)", oneMore)
    .option('--config <config>', 'the agents and settings to play against; a budget is for each table')
    .action(async (options) => (await import('../ui.js')).showUi(options));

  command(program, 'worker', 'run workflows and fire schedules, until Ctrl-C')
    .option('--task-queue <name>', "the queue to serve: the usual one, or one of a config's task_queues", 'makto')
    .option('--port <n>', "the embedded Temporal server's port", wholeNumber, 7233)
    .option(
      '--ui-port <n>',
      "the port of that server's web UI (default: 1000 above --port, or any free one)",
      wholeNumber,
    )
    .action(async (options) => (await import('../services.js')).runWorker(options));
}

function addRuns(parent: Command): void {
  const runs = () => import('../runs.js');
  command(parent, 'list', 'every run, with its status and spending', { isDefault: true })
    .option('--tag <tag>', 'only those with this tag (repeatable)', oneMore)
    .action(async (options) => (await runs()).listRuns(options));
  command(parent, 'show <run>', "a run's spending, log and result").action(async (id, options) =>
    (await runs()).showRun(id, options),
  );
  command(parent, 'follow <run>', 'watch a run until it ends').action(async (id, options) =>
    (await runs()).followRun(id, options),
  );
  command(parent, 'cancel <run>', 'stop a run, and keep resume from carrying it on').action(async (id, options) =>
    (await runs()).cancel(id, options),
  );
}

const SCHEDULABLE = { battle: 'battle', extract: 'extraction', run: 'makto' } as const;

function addSchedules(parent: Command): void {
  const schedules = () => import('../schedules.js');
  const create = command(parent, 'create <id>', 'fire a command regularly, each time with its own budget');
  recordsOption(overridable(budgeted(create)), 'for run: expert records to learn from')
    .addArgument(new Argument('<command>', 'what to run').choices(Object.keys(SCHEDULABLE)))
    .argument('<config>', 'a config file or a shipped config, read once, now')
    .option('--cron <expression>', 'when to fire, such as "0 2 * * *"')
    .option('--timezone <name>', 'the time zone of --cron, such as Europe/Paris (default UTC)')
    .option('--every <duration>', 'how often to fire, such as 30m or 6h', duration)
    .option('--games <n>', 'how many games in a battle', wholeNumber)
    .option('--model <model>', 'the SFT model, so that none is trained')
    .option('--train-after <games>', 'for extract: train whenever this many new games have come', wholeNumber)
    .option('--paused', 'fire only when triggered, until it is resumed')
    .action(async (id, name: keyof typeof SCHEDULABLE, config, { games, model, records, trainAfter, ...options }) => {
      const { requestFor } = await import('../start.js');
      const flags = { 'battle.games': games, 'use.sft_model': model, records };
      if (trainAfter !== undefined && name !== 'extract') throw new InputError('--train-after is for extract');
      const run = await requestFor(
        SCHEDULABLE[name],
        { ...options, config },
        given({ train_after: trainAfter }),
        flags,
      );
      await (await schedules()).createSchedule(id, run, options);
    });
  command(parent, 'list', 'every schedule, and when it fires next', { isDefault: true }).action(async (options) =>
    (await schedules()).listSchedules(options),
  );
  command(parent, 'pause <id>', 'stop firing; a run under way goes on').action(async (id, options) =>
    (await schedules()).setPaused(id, true, options),
  );
  command(parent, 'resume <id>', 'fire again').action(async (id, options) =>
    (await schedules()).setPaused(id, false, options),
  );
  command(parent, 'trigger <id>', 'fire now').action(async (id, options) =>
    (await schedules()).triggerSchedule(id, options),
  );
  command(parent, 'delete <id>', 'remove a schedule').action(async (id, options) =>
    (await schedules()).deleteSchedule(id, options),
  );
}
