// `npm run bench -- NAME [ARGUMENTS…]`
import { execa } from 'execa';
import { packagePath } from '../src/lib/package.js';
import { developmentPython } from './development-python.js';

const IN_PYTHON = ['trainer', 'card'];
const BENCHMARKS = [
  ...IN_PYTHON,
  'server',
  'statistics',
  'ui',
  'battles',
  'data',
  'chaos',
  'stops',
  'machines',
  'install',
  'textarena',
  'forks',
  'credit',
];

const [name = '', ...args] = process.argv.slice(2);
if (BENCHMARKS.includes(name)) {
  const options = {
    cwd: packagePath(),
    env: { PYTHONPATH: packagePath('native') },
    stdio: 'inherit',
    reject: false,
  } as const;
  const { exitCode = 1 } = await (IN_PYTHON.includes(name)
    ? execa(await developmentPython(), ['-m', `bench.${name}`, ...args], options)
    : execa(process.execPath, [packagePath('dist/bench', name, 'index.js'), ...args], options));
  process.exitCode = exitCode;
} else {
  console.error(`Name a benchmark: npm run bench -- ${BENCHMARKS.join(' | ')}`);
  process.exitCode = 1;
}
