import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { range } from 'es-toolkit';
import { execa } from 'execa';
import { digest } from '../lib/digest.js';
import { RunStopped } from '../lib/errors.js';
import { packagePath } from '../lib/package.js';
import { type Installer, installed, installOnce } from './install.js';

const nameOf = (requirements: string[]): string =>
  `python-${digest(requirements.map((name) => readFileSync(packagePath('native', name), 'utf8')))}`;

/** The `bin` folder of a cached virtual environment that holds some of `native/`'s requirement files. */
export async function virtualEnvironment(
  requirements: string[],
  installer: Installer,
  pipOptions: string[] = [],
): Promise<string> {
  const files = requirements.flatMap((name) => ['-r', packagePath('native', name)]);
  const what = `the Python packages of ${requirements.join(' and ')}`;
  const folder = await installOnce(nameOf(requirements), what, installer, async (folder, run) => {
    await run(await systemPython(), ['-m', 'venv', folder]);
    await run(join(folder, 'bin', 'python'), ['-m', 'pip', 'install', ...pipOptions, ...files]);
  });
  return join(folder, 'bin');
}

export async function nativePython(installer: Installer): Promise<string> {
  return process.env.MAKTO_PYTHON || join(await virtualEnvironment(['requirements.txt'], installer), 'python');
}

/** Like `nativePython`, but undefined if it would have to be installed first. */
export function installedPython(): string | undefined {
  const folder = installed(nameOf(['requirements.txt']));
  return process.env.MAKTO_PYTHON || (folder && join(folder, 'bin', 'python'));
}

/** The minor versions of Python 3 for which all of `native/`'s requirements have builds. */
const [OLDEST, NEWEST] = [11, 14];

const versioned = range(NEWEST, OLDEST - 1, -1).map((minor) => `python3.${minor}`);

/** The usual Python on PATH or, with `newest`, the newest that will do. */
export async function systemPython({ newest = false } = {}): Promise<string> {
  const found = new Set<string>();
  for (const name of [...(newest ? versioned : []), 'python3', ...versioned, 'python']) {
    const { stdout } = await execa(name, ['--version'], { reject: false });
    const [version, minor] = /3\.(\d+)/.exec(stdout ?? '') ?? [];
    if (Number(minor) >= OLDEST && Number(minor) <= NEWEST) return name;
    if (version) found.add(version);
  }
  throw new RunStopped(
    `Training and serving need Python 3.${OLDEST} to 3.${NEWEST}, and PATH has ${[...found].join(' and ') || 'no Python 3'}. ` +
      'Install one of those, or set MAKTO_PYTHON to a prepared one.',
  );
}
