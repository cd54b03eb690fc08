import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { configJsonSchema } from '../config/json-schema.js';
import { BUILT_IN_GAMES } from '../config/plugins.js';
import { InputError } from '../lib/errors.js';
import { writeJson } from '../lib/json.js';
import { intoNewFolder } from '../lib/new-folder.js';
import { packagePath } from '../lib/package.js';
import { type Options, print } from './options.js';

export function initConfig(options: Options & { out?: string }): void {
  const out = resolve(options.out ?? '.');
  const files = ['makto.yaml', 'makto.schema.json'] as const;
  const config = join(out, files[0]);
  if (existsSync(config))
    throw new InputError(`${config} is there already: move it, or name another folder with --out`);
  mkdirSync(out, { recursive: true });
  copyFileSync(packagePath('templates', files[0]), config);
  writeJson(join(out, files[1]), configJsonSchema());
  print(options, { out, files }, () => `Wrote ${files.join(' and ')} to ${out}. Next: makto run ${files[0]}`);
}

/** Writes the example game under a user's name for it. Its package depends on this copy of makto, for the types and the test. */
export async function initGame(name: string, options: Options & { out?: string }): Promise<void> {
  if (!/^[a-z][a-z0-9_-]{0,40}$/.test(name) || BUILT_IN_GAMES.includes(name))
    throw new InputError(`--game takes a name in small letters, such as nim, other than ${BUILT_IN_GAMES.join(', ')}`);
  const out = resolve(options.out ?? name);
  const files = readdirSync(packagePath('templates/game'));
  await intoNewFolder(out, async () => {
    for (const file of files) {
      const text = readFileSync(packagePath('templates/game', file), 'utf8').replaceAll('my-game', name);
      const dependency = JSON.stringify(`file:${packagePath()}`);
      writeFileSync(
        join(out, file),
        text.replace('"file:../.."', () => dependency),
      );
    }
  });
  const next = '  npm install && npm test\n  makto run config.yaml';
  print(options, { out, files }, () => `Wrote ${files.join(', ')} to ${out}. From there:\n${next}`);
}

export async function initExample(name: string, options: Options & { out?: string }): Promise<void> {
  const [example, out] = [packagePath('templates/examples', name), resolve(options.out ?? name)];
  const files = readdirSync(example).filter((file) => statSync(join(example, file)).isFile());
  await intoNewFolder(out, async () => {
    for (const file of files) copyFileSync(join(example, file), join(out, file));
  });
  // Each example's config begins with the commands that run it.
  const commands = readFileSync(join(out, 'config.yaml'), 'utf8').match(/(?<=^# +)makto .*/gm) ?? [];
  const next = commands.map((command) => `\n  ${command}`).join('');
  print(options, { out, files, commands }, () => `Wrote ${files.join(', ')} to ${out}. From there:${next}`);
}
