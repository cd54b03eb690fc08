// `npm run bench -- NAME [ARGUMENTS…]`
import { execa } from 'execa';
import { packagePath } from '../src/lib/package.js';
import { developmentPython } from './development-python.js';

const IN_PYTHON = ['trainer', 'card'];
const BENCHMARKS = [
  ...IN_PYTHON,
  'serving',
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
  const run = async (benchmark: string): Promise<number> => {
    const { exitCode = 1 } = await (IN_PYTHON.includes(benchmark)
      ? execa(await developmentPython(), ['-m', `bench.${benchmark}`, ...args], options)
      : execa(process.execPath, [packagePath('dist/bench', benchmark, 'index.js'), ...args], options));
    return exitCode;
  };
  // A card is checked for its trainer, which needs only Python, and then for vLLM.
  process.exitCode = (await run(name)) || (name === 'card' && args.length === 0 ? await run('serving') : 0);
} else {
  console.error(`Name a benchmark: npm run bench -- ${BENCHMARKS.join(' | ')}`);
  process.exitCode = 1;
}
