import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { packagePath } from '../lib/package.js';
import { addCatalogue } from './commands/catalogue.js';
import { addOperations } from './commands/operations.js';
import { addReports } from './commands/reports.js';
import { addStages } from './commands/stages.js';

export const program = new Command('makto')
  .description('Train language-model agents by letting them play.')
  .version(JSON.parse(readFileSync(packagePath('package.json'), 'utf8')).version)
  .option('--workspace <dir>', 'where games, datasets and models are kept', './makto-data')
  .option('--json', 'print one JSON value on stdout')
  // So that each action finds the global options among its own.
  .hook('preAction', (root, command) => {
    for (const [name, value] of Object.entries(root.opts())) command.setOptionValue(name, value);
  })
  .exitOverride()
  .configureHelp({ showGlobalOptions: true });

addStages(program);
addReports(program);
addCatalogue(program);
addOperations(program);
