import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { digest } from '../digest.js';
import { RunStopped } from '../errors.js';
import { packagePath } from '../package.js';
import { type Installer, installed, installOnce } from './install.js';

const nameOf = (requirements: string[]): string =>
  `python-${digest(requirements.map((name) => readFileSync(packagePath('native', name), 'utf8')))}`;

/** The `bin` folder of a cached virtual environment that holds some of `native/`'s requirement files. */
export async function virtualEnvironment(
  requirements: string[],
  installer: Installer,
  pipOptions: string[] = [],
): Promise<string> {
  const files = requirements.map((name) => packagePath('native', name));
  const folder = await installOnce(
    nameOf(requirements),
    `the Python packages of ${requirements.join(' and ')}`,
    installer,
    async (folder, run) => {
      await run(await systemPython(), ['-m', 'venv', folder]);
      await run(join(folder, 'bin', 'python'), [
        '-m',
        'pip',
        'install',
        ...pipOptions,
        ...files.flatMap((file) => ['-r', file]),
      ]);
    },
  );
  return join(folder, 'bin');
}

export async function nativePython(installer: Installer): Promise<string> {
  return process.env.MAKTO_PYTHON || join(await virtualEnvironment(['requirements.txt'], installer), 'python');
}

/** The same, if it needs no installing. */
export function installedPython(): string | undefined {
  const folder = installed(nameOf(['requirements.txt']));
  return process.env.MAKTO_PYTHON || (folder && join(folder, 'bin', 'python'));
}

export async function systemPython(): Promise<string> {
  for (const name of ['python3', 'python3.13', 'python3.12', 'python3.11', 'python']) {
    const { failed } = await execa(name, ['-c', 'import sys; assert sys.version_info >= (3, 11)'], { reject: false });
    if (!failed) return name;
  }
  throw new RunStopped(
    'Training and serving need Python 3.11 or later on PATH, or MAKTO_PYTHON set to a prepared one.',
  );
}
