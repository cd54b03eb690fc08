// `npm test` and `npm run lint`: both languages, after installing whatever they need.
import { mkdtempSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { packagePath } from '../src/package.js';
import { temporalExecutable } from '../src/runtime/temporal-server.js';
import { installChromium } from './chromium.js';
import { developmentPython, gemPackage, installer } from './development-python.js';

const linting = process.argv[2] === 'lint';
const [python] = await Promise.all([
  developmentPython(),
  ...(linting ? [] : [temporalExecutable(installer), installChromium()]),
]);

/** Output that is `heldBack` is printed at the end, so that it does not mingle with another command's. */
async function passes(command: string, args: string[], folder = '.', { heldBack = false } = {}): Promise<boolean> {
  const options = {
    cwd: packagePath(folder),
    env: { MAKTO_PYTHON: python, OMP_WAIT_POLICY: 'PASSIVE' },
    preferLocal: true,
  };
  const output = heldBack ? 'pipe' : 'inherit';
  const { failed, all } = await execa(command, args, {
    ...options,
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
  const sources = ['--config', 'native/pyproject.toml', 'native', 'bench', 'test'];
  return [
    await passes('biome', ['ci', '--error-on-warnings']),
    await passes('tsc', ['-p', 'src/web/page']),
    await passes('tsc', ['-p', 'templates']),
    await passes(python, ['-m', 'ruff', 'check', ...sources]),
    await passes(python, ['-m', 'ruff', 'format', '--check', ...sources]),
    await passes(python, ['-m', 'mypy'], 'native'),
  ];
}

async function test(): Promise<boolean[]> {
  await gemPackage();
  const folder = mkdtempSync(join(tmpdir(), 'makto-reports-'));
  const reports = [join(folder, 'vitest.xml'), join(folder, 'pytest.xml')];
  const results = await Promise.all([
    passes('vitest', ['run', '--reporter=default', '--reporter=junit', `--outputFile=${reports[0]}`]),
    passes(python, ['-m', 'pytest', '-q', `--junitxml=${reports[1]}`], 'native', { heldBack: true }),
  ]);
  const junit = reports.map((report) => readFileSync(report, 'utf8')).join('');
  const count = (tag: string): number => junit.match(new RegExp(`<(${tag})[ />]`, 'g'))?.length ?? 0;
  const [failed, skipped] = [count('failure|error'), count('skipped')];
  if (skipped > 0) console.log(`${skipped} skipped`);
  console.log(`${count('testcase') - failed - skipped} passed, ${failed} failed`);
  return results;
}

const results = await (linting ? lint() : test());
process.exitCode = results.every(Boolean) ? 0 : 1;
