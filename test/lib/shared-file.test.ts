import { existsSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { range } from 'es-toolkit';
import { execa } from 'execa';
import { expect, onTestFinished, test, vi } from 'vitest';
import { packagePath } from '../../src/lib/package.js';
import { whileLocked } from '../../src/lib/shared-file.js';
import { scratch } from '../support/workspace.js';

const COUNT_UP = `
  import { readFileSync, writeFileSync } from 'node:fs';
  const [, module, file] = process.argv;
  const { whileLocked } = await import(module);
  for (let turn = 0; turn < 200; turn++)
    await whileLocked(file, () => writeFileSync(file, String(Number(readFileSync(file, 'utf8')) + 1)));`;

test('processes that all wait behind a dead one’s lock still take turns', async () => {
  const file = join(scratch(), 'count');
  writeFileSync(file, '0');
  writeFileSync(`${file}.lock`, '');
  const args = ['--input-type=module', '-e', COUNT_UP, packagePath('dist/src/lib/shared-file.js'), file];
  await Promise.all(range(4).map(() => execa(process.execPath, args)));
  expect([readFileSync(file, 'utf8'), existsSync(`${file}.lock`)]).toEqual(['800', false]);
});

test('a process that stalled with the lock leaves it to whoever may have it now', async () => {
  const file = join(scratch(), 'count');
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => vi.useRealTimers());
  await whileLocked(file, () => vi.setSystemTime(Date.now() + 10_000));
  expect(existsSync(`${file}.lock`)).toBe(true);
  utimesSync(`${file}.lock`, 0, 0);
  expect(await whileLocked(file, () => 'done')).toBe('done');
});
