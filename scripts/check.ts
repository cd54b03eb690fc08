// `npm test`, `npm run test:vllm` and `npm run lint`: both languages, after installing whatever they need.
import { mkdtempSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { globSync } from 'tinyglobby';
import { packagePath } from '../src/lib/package.js';
import { virtualEnvironment } from '../src/runtime/python.js';
import { temporalExecutable } from '../src/temporal/server.js';
import { installChromium } from './chromium.js';
import { developmentPython, gemPackage, installer } from './development-python.js';

/** These need no Python, Temporal or browser, so they run while those are installed. */
const NEEDING_NODE_ALONE = [
  'test/{agents,evaluation,exchange,games,labels}/!(llama-cpp).test.ts',
  'test/plugins/*/!(gem).test.ts',
];

const env: Record<string, string> = { OMP_WAIT_POLICY: 'PASSIVE' };
const pythonInstalled = developmentPython().then((python) => {
  env.MAKTO_PYTHON = python;
  return python;
});

/** Output that is `heldBack` is printed at the end, so that it does not mingle with another command's. */
async function passes(command: string, args: string[], folder = '.', { heldBack = false } = {}): Promise<boolean> {
  const output = heldBack ? 'pipe' : 'inherit';
  const { failed, all } = await execa(command, args, {
    cwd: packagePath(folder),
    env,
    preferLocal: true,
    stdout: output,
    stderr: output,
    all: true,
    reject: false,
  });
  if (all) console.log(all);
  return !failed;
}

/** The build that comes before has checked the types of all TypeScript but the page's. */
async function lint(): Promise<boolean[]> {
  const python = await pythonInstalled;
  const sources = ['--config', 'native/pyproject.toml', 'native', 'bench', 'templates', 'test'];
  return [
    await passes('biome', ['ci', '--error-on-warnings']),
    await passes('depcruise', ['src', 'workflows', 'activities']),
    await passes('knip', []),
    await passes('tsc', ['-p', 'src/web/page']),
    await passes('tsc', ['-p', 'templates']),
    await passes(python, ['-m', 'ruff', 'check', ...sources]),
    await passes(python, ['-m', 'ruff', 'format', '--check', ...sources]),
    await passes(python, ['-m', 'mypy'], 'native'),
  ];
}

async function test(): Promise<boolean[]> {
  const folder = mkdtempSync(join(tmpdir(), 'makto-reports-'));
  const vitest = (report: string, args: string[]): Promise<boolean> =>
    passes('vitest', [
      'run',
      '--reporter=default',
      '--reporter=junit',
      `--outputFile=${join(folder, report)}`,
      ...args,
    ]);
  const early = globSync(NEEDING_NODE_ALONE, { cwd: packagePath() });
  const first = vitest('first.xml', ['--maxWorkers=1', ...early]);
  const ready = Promise.all([
    first,
    pythonInstalled.then(gemPackage),
    temporalExecutable(installer),
    installChromium(),
  ]);
  const results = await Promise.all([
    first,
    ready.then(() =>
      vitest(
        'rest.xml',
        early.map((file) => `--exclude=${file}`),
      ),
    ),
    pythonInstalled.then((python) =>
      passes(python, ['-m', 'pytest', '-q', `--junitxml=${join(folder, 'pytest.xml')}`], 'native', { heldBack: true }),
    ),
  ]);
  const junit = ['first.xml', 'rest.xml', 'pytest.xml']
    .map((report) => readFileSync(join(folder, report), 'utf8'))
    .join('');
  const count = (tag: string): number => junit.match(new RegExp(`<(${tag})[ />]`, 'g'))?.length ?? 0;
  const [failed, skipped] = [count('failure|error'), count('skipped')];
  if (skipped > 0) console.log(`${skipped} skipped`);
  console.log(`${count('testcase') - failed - skipped} passed, ${failed} failed`);
  return results;
}

/** Against vLLM's own code, which takes gigabytes to install. */
async function vllm(): Promise<boolean[]> {
  await Promise.all([pythonInstalled, virtualEnvironment(['requirements-vllm.txt'], installer)]);
  return [await passes('vitest', ['run', '--config', 'test/vllm/vitest.config.ts'])];
}

const results = await { lint, test, vllm }[process.argv[2] as 'lint' | 'test' | 'vllm']();
process.exitCode = results.every(Boolean) ? 0 : 1;
