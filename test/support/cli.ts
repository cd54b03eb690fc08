import { readlinkSync } from 'node:fs';
import { attempt } from 'es-toolkit';
import { execa } from 'execa';
import { expect, vi } from 'vitest';
import { packagePath } from '../../src/lib/package.js';
import { Workspace } from '../../src/store/workspace.js';

/** One command at a time in this process, which spares it two seconds of loading. */
async function carryOutHere(args, env) {
  const { main } = await import('../../src/cli/main.js');
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  using out = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  using error = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  await main(args).finally(vi.unstubAllEnvs);
  // A run takes these over for good, and vitest needs them to stop this process.
  for (const signal of ['SIGINT', 'SIGTERM']) process.removeAllListeners(signal);
  const [stdout, stderr] = [out, error].map(({ mock }) => mock.calls.map(([text]) => text).join(''));
  const exitCode = process.exitCode ?? 0;
  process.exitCode = 0;
  return { exitCode, stdout, stderr };
}

/** The command line, on one workspace. `start` makes a process of the built one; the others do so only if told. */
export function cliFor(workspace, env = {}, { ownProcess = false } = {}) {
  const argsOf = (args) => [...args.map(String), '--workspace', workspace];
  const start = (...args) =>
    execa(process.execPath, [packagePath('bin/makto.js'), ...argsOf(args)], { env, reject: false });
  const carryOut = ownProcess ? start : (...args) => carryOutHere(argsOf(args), env);
  const json = async (...args) => {
    const { exitCode, stdout, stderr } = await carryOut(...args, '--json');
    expect(exitCode, stderr).toBe(0);
    return JSON.parse(stdout);
  };
  /** What a command that must fail says. */
  const refusal = async (...args) => {
    const { exitCode, stderr } = await carryOut(...args);
    expect(exitCode, stderr).toBe(1);
    return stderr;
  };
  const printed = async (...args) => {
    const { exitCode, stdout, stderr } = await carryOut(...args);
    expect(exitCode, stderr).toBe(0);
    return stdout;
  };
  return { start, json, printed, refusal, sql: (query) => Workspace.open(workspace).query(query) };
}

const folderOf = (pid) => attempt(() => readlinkSync(`/proc/${pid}/cwd`))[1];

/** The ids of live processes whose command line or, on Linux, working folder mentions some text, such as a workspace of this test. */
export async function processesMentioning(text) {
  const { stdout } = await execa('ps', ['-A', '-ww', '-o', 'pid=,command=']);
  return stdout
    .split('\n')
    .filter((line) => line.includes(text) || folderOf(Number.parseInt(line, 10))?.includes(text))
    .map((line) => Number.parseInt(line, 10));
}

/** Sits at a command's terminal. `reply` gets the legal choices, or null for a speech, and returns a line or null to hang up. */
export async function sitAt(command, reply) {
  let unread = '';
  command.stderr.on('data', (text) => {
    unread += text;
    if (!unread.endsWith('> ')) return;
    const line = reply(/(?:Choose one of: |请选择：)(.*)\n> $/.exec(unread)?.[1].split(', ') ?? null);
    unread = '';
    if (line === null) command.stdin.end();
    else command.stdin.write(`${line}\r\n`);
  });
  return await command;
}
