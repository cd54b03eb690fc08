import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { readJson } from '../../src/lib/json.js';
import { packagePath } from '../../src/lib/package.js';
import { completion, mockEndpoint } from '../support/endpoint.js';
import { casesIn, verdict } from '../support/games.js';
import { scratch } from '../support/workspace.js';

const folder = scratch();
const installed = join(folder, 'node_modules/makto');
let provider;

// Only the files of the packed package, beside only the packages that it says it needs.
beforeAll(async () => {
  const { stdout } = await execa('npm', ['pack', '--ignore-scripts', '--pack-destination', folder], {
    cwd: packagePath(),
  });
  mkdirSync(installed, { recursive: true });
  await execa('tar', ['-xzf', stdout.split('\n').at(-1), '-C', installed, '--strip-components', '1'], { cwd: folder });
  for (const name of Object.keys(readJson(packagePath('package.json')).dependencies)) {
    mkdirSync(join(folder, 'node_modules', name, '..'), { recursive: true });
    symlinkSync(packagePath('node_modules', name), join(folder, 'node_modules', name));
  }
  provider = await mockEndpoint((body) => {
    if (!body.response_format) return completion('I trust nobody yet.');
    const cases = casesIn(body);
    return cases.length > 0 ? completion(JSON.stringify({ verdicts: cases.map((id) => verdict(id)) })) : undefined;
  });
});
afterAll(() => provider[Symbol.dispose]());

/** Writes an example, runs the commands that it prints, and returns what each printed and what the provider was sent. */
async function runExample(kind, more = () => []) {
  const env = { OPENAI_API_KEY: 'none', OPENAI_BASE_URL: provider.agent.base_url };
  const makto = (cwd, ...args) => execa(process.execPath, [join(installed, 'bin/makto.js'), ...args], { cwd, env });
  const { out, commands } = JSON.parse((await makto(folder, 'init', '--example', kind, '--json')).stdout);
  provider.requests.length = 0;
  const printed = [];
  for (const [, ...args] of commands.map((command) => command.split(' ')))
    printed.push((await makto(out, ...args, ...more(args[0]))).stdout);
  return { printed, sent: provider.requests.map(({ body }) => body.messages.map(({ content }) => content).join('\n')) };
}

test('the example of a prompt', async () => {
  const { printed, sent } = await runExample('prompt');
  expect(printed[0]).toMatch(/Trust what players did[\s\S]*your secret role is[\s\S]*Name one player whom you suspect/);
  expect(printed[1]).toContain('wary (candidate) against plain (baseline), 2 pairs');
  expect(
    new Set(
      sent.map((prompt) => [/Trust what players did/, /your secret role/].map((edit) => edit.test(prompt)).join()),
    ),
  ).toEqual(new Set(['true,true', 'false,false']));
});

test('the examples of agents', async () => {
  const { printed, sent } = await runExample('agent');
  expect(printed).toEqual(
    ['note_taker', 'majority'].map((agent) =>
      expect.stringMatching(new RegExp(`^${agent} \\(candidate\\)[^]*fallback_rate +0\\.0%`)),
    ),
  );
  expect(sent).toContainEqual(expect.stringMatching(/Your notes: "I trust nobody yet\."$/));
});

test('the example of rules', async () => {
  const { printed } = await runExample('rules');
  expect(printed[1]).toMatch(
    /^ballots, on [\d,]+ turns of 100 games[\s\S]*wolf_votes_for_seer +good +[1-9][\s\S]*wolf_spares_village +bad +[1-9]/,
  );
  expect(printed[2]).toMatch(/^kto-rows-/);
});

test('the example of a rubric', async () => {
  const { printed, sent } = await runExample('rubric');
  expect(sent[0]).toMatch(/^You review speeches/);
  expect(printed[2]).toMatch(new RegExp(`^${printed[1]}, on[^]*accepted +good +[1-9]`));
});

test('the example of an environment', async () => {
  const smaller = ['demonstrations.games=200', 'grpo.updates=2', 'grpo.validation_tasks=4', 'evaluation.pairs=4'];
  const { printed } = await runExample('environment', () => smaller.flatMap((setting) => ['--set', setting]));
  expect(printed[0]).toContain('✓ Game: matches is played to its end, and replays.');
  expect(printed[1]).toMatch(/grpo-\w+ \(candidate\) against sft-\w+ \(baseline\), 4 pairs/);
});
