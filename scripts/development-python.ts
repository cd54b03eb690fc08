import { join } from 'node:path';
import { type Installer, installOnce } from '../src/runtime/install.js';
import { virtualEnvironment } from '../src/runtime/python.js';

export const installer: Installer = { note: (message) => console.error(message) };

// Compiling every module is half of pip's time, and few are used. Those must be kept once they are compiled.
delete process.env.PYTHONDONTWRITEBYTECODE;

/** The product's packages, with the linters, pytest and TRL beside them. */
export const developmentPython = async (): Promise<string> =>
  process.env.MAKTO_PYTHON ||
  join(await virtualEnvironment(['requirements.txt', 'requirements-dev.txt'], installer, ['--no-compile']), 'python');

const GEM = 'gem-llm==0.1.0';

/** The games that five of our puzzles are held to, without the many packages that the rest of GEM needs. */
export async function gemPackage(): Promise<string> {
  const python = await developmentPython();
  return installOnce(GEM.replace('==', '-'), GEM, installer, (folder, run) =>
    run(python, ['-m', 'pip', 'install', '--no-deps', '--target', folder, GEM]),
  );
}
