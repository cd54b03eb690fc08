import { isUtf8 } from 'node:buffer';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative } from 'node:path';
import { attempt, difference, once } from 'es-toolkit';
import { createJiti } from 'jiti';
import { globSync } from 'tinyglobby';
import { digest } from '../lib/digest.js';
import { InputError, messageOf } from '../lib/errors.js';
import { readTextFile } from '../lib/text-file.js';

interface OwnFile {
  file: string;
  content: string;
}

export interface OwnModule {
  /** The default export. Undefined for Python, which another process loads. */
  exported: unknown;
  /** The module first, and then the user's other files that it imports or reads. */
  files: OwnFile[];
  /** A digest of their contents, so that nothing made before an edit is reused after it. */
  revision: string;
}

export const isPython = (path: string): boolean => path.endsWith('.py');

const require = createRequire(import.meta.url);
// The module's `makto` is this very one, so it runs from a folder in which nothing is installed.
const loader = once(() =>
  createJiti(import.meta.url, { virtualModules: { makto: require('makto') }, moduleCache: false, fsCache: false }),
);
/** Node itself loads JSON and CommonJS files, and keeps them here. */
const nodeCache = require.cache;

const isOwn = (file: string): boolean => !file.includes('/node_modules/');

function evaluate(path: string, source: string): { exported: unknown; imports: string[] } {
  const [jiti, cache, before] = [loader(), {}, Object.keys(nodeCache)];
  let module: { default: unknown };
  try {
    module = jiti.evalModule(source, { filename: path, forceTranspile: true, cache }) as typeof module;
  } catch (error) {
    throw new InputError(`${path}: ${messageOf(error)}`);
  }
  const byNode = difference(Object.keys(nodeCache), before).filter(isOwn);
  for (const file of byNode) delete nodeCache[file];
  const imports = [...Object.keys(cache).filter((file) => file !== path && isOwn(file)), ...byNode];
  return { exported: module.default, imports };
}

const PYTHON_IMPORT = /^[ \t]*(?:from +(\.*)([\w.]*) +)?import +(\([^)]*\)|(?:\\\r?\n|.)*)/gm;

/** The files beside a Python module that its import statements lead to, directly or not. */
function pythonImports(path: string): string[] {
  const found = new Set([path]);
  // A set's iterator also visits what is added on the way.
  for (const file of found) {
    for (const [, dots = '', from = '', names = ''] of readFileSync(file, 'utf8').matchAll(PYTHON_IMPORT)) {
      const root = dots ? join(file, '../'.repeat(dots.length)) : dirname(path);
      for (const name of names.match(/[\w.]+|\*/g) ?? []) {
        let stem = root;
        for (const part of `${from}.${name}`.split('.').filter(Boolean)) {
          stem = join(stem, part);
          for (const each of [`${stem}.py`, join(stem, '__init__.py')].filter(existsSync)) found.add(each);
        }
      }
    }
  }
  return [...found].slice(1);
}

const READS = /^[ \t]*(?:#|\/\/) *makto reads: *(.*\S)/gm;
const LONGEST_KEPT = 2 ** 20;

/** The data that some code says it reads, in comments such as `# makto reads: words.txt, tasks/*.json`. */
const dataReadBy = ({ file, content }: OwnFile): string[] =>
  [...content.matchAll(READS)]
    .flatMap(([, list = '']) => list.split(/ *, */))
    .flatMap((pattern) => {
      const found = globSync(pattern, { cwd: dirname(file), absolute: true, dot: true }).sort();
      if (found.length === 0)
        throw new InputError(`${file}: it says that it reads ${pattern}, and there is no such file`);
      return found;
    });

function readData(file: string): OwnFile {
  const bytes = readFileSync(file);
  const isKept = bytes.length <= LONGEST_KEPT && isUtf8(bytes);
  return { file, content: isKept ? bytes.toString() : `sha256:${createHash('sha256').update(bytes).digest('hex')}` };
}

/** `readers` is the code that names data, whose patterns may match new files later. */
type Loaded = OwnModule & { readers: OwnFile[] };

function load(path: string): Loaded {
  const source = readTextFile(path, 10);
  const { exported, imports } = isPython(path)
    ? { exported: undefined, imports: pythonImports(path) }
    : evaluate(path, source);
  const imported = imports.sort().map((file) => ({ file, content: readFileSync(file, 'utf8') }));
  const code = [{ file: path, content: source }, ...imported];
  const readers = code.filter((each) => dataReadBy(each).length > 0);
  const data = readers.flatMap(dataReadBy).map(readData);
  const revision = digest(
    ...code.map(({ content }) => content),
    ...data.map(({ file, content }) => [relative(dirname(path), file), content]),
  );
  return { exported, files: [...code, ...data], revision, readers };
}

const stampOf = ({ files, readers }: Loaded): string =>
  [
    ...files.map(({ file }) => statSync(file, { throwIfNoEntry: false })?.mtimeMs),
    ...(attempt(() => readers.flatMap(dataReadBy))[1] ?? []),
  ].join();

const loaded = new Map<string, { module: Loaded; stamp: string }>();

/** Loads a user's module, and again whenever it or a file that it imports has been edited. */
export function loadOwnModule(path: string): OwnModule {
  const known = loaded.get(path);
  if (known && known.stamp === stampOf(known.module)) return known.module;
  const module = load(path);
  loaded.set(path, { module, stamp: stampOf(module) });
  return module;
}
