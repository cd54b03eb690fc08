import type { Command } from 'commander';
import { oneMore } from '../options.js';
import { command } from './shared.js';

/** The commands that list, name and free what a workspace holds. */
export function addCatalogue(program: Command): void {
  const catalogue = () => import('../catalogue.js');
  const listing = (name: string, description: string): Command =>
    command(program, name, description).option('--tag <tag>', 'only those with this tag (repeatable)', oneMore);

  listing('models', 'list the trained models').action(async (options) => (await catalogue()).listModels(options));
  listing('datasets', 'list the datasets').action(async (options) => (await catalogue()).listDatasets(options));

  command(program, 'name <id> [name]', 'name a model, a dataset or a run; the name then does wherever its id does')
    .option('--remove', 'take its name away')
    .action(async (id, name, options, cli: Command) => {
      if ((name === undefined) !== Boolean(options.remove)) cli.error('error: give either a name or --remove');
      await (await catalogue()).changeLabel(id, ({ tags }) => ({ name, tags }), options);
    });

  command(program, 'tag <id> <tags...>', 'tag a model, a dataset or a run')
    .option('--remove', 'take these tags away')
    .action(async (id, given: string[], options) => {
      const changed = (tags: string[]) =>
        options.remove ? tags.filter((tag) => !given.includes(tag)) : [...tags, ...given];
      await (await catalogue()).changeLabel(id, ({ name, tags }) => ({ name, tags: changed(tags) }), options);
    });

  command(program, 'gc [models...]', "show what takes the disk, and what could be freed, with these models' weights")
    .option('--delete', 'delete what is listed')
    .action(async (models, options) => (await import('../gc.js')).collectGarbage(models, options));
}
