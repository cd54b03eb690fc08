import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { digest } from '../lib/digest.js';
import { packagePath } from '../lib/package.js';
import { type Installer, installOnce } from '../runtime/install.js';
import { systemPython } from '../runtime/python.js';
import type { Setup } from './settings.js';

/** Each library's pinned release is part of its games' ids. */
export const PACKAGES = { textarena: 'textarena==0.7.4', gem: 'gem-llm==0.1.0' };

/** A user's module runs in the user's own Python. Each library gets a virtual environment, on first use. */
export async function pythonFor(library: Setup['library'], installer: Installer): Promise<string> {
  if (library === 'module') return systemPython();
  // Some of TextArena's games, chess among them, need Python 3.12.
  const system = await systemPython({ newest: library === 'textarena' });
  const requirements = packagePath('native', `requirements-${library}.txt`);
  const name = `${library}-${digest(PACKAGES[library], readFileSync(requirements, 'utf8'), system)}`;
  const folder = await installOnce(name, PACKAGES[library], installer, async (folder, run) => {
    const install = (...args: string[]) => run(join(folder, 'bin', 'python'), ['-m', 'pip', 'install', ...args]);
    await run(system, ['-m', 'venv', folder]);
    await install('-r', requirements);
    // GEM's metadata refuses any Python after 3.12.0, though it runs there.
    await install(PACKAGES[library], ...(library === 'gem' ? ['--no-deps', '--ignore-requires-python'] : []));
  });
  return join(folder, 'bin', 'python');
}
