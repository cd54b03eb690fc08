import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import * as makto from '../../src/api/index.js';
import { battle } from '../../src/arena/battle.js';
import { extract } from '../../src/labels/extract.js';
import { packagePath } from '../../src/lib/package.js';
import { mockEndpoint } from '../support/endpoint.js';
import { GAME } from '../support/games.js';
import { scratch, stageContext } from '../support/workspace.js';

test('every export is in the manual', () => {
  const manual = readFileSync(packagePath('docs/api.md'), 'utf8');
  expect(Object.keys(makto).filter((name) => !new RegExp(`\`${name}[\`(]`).test(manual))).toEqual([]);
});

test("a match is played by a model, a script and a program's own agent", async () => {
  using endpoint = await mockEndpoint();
  const match = makto.werewolf.start(makto.werewolf.settings.parse(GAME), 1);
  const asked = [];
  const own = {
    name: 'own',
    async answer(decision) {
      asked.push(decision.seat);
      return { status: 'answered', text: decision.write(decision.randomMove(new makto.Random(1))) };
    },
  };
  const agents = [makto.endpointAgent('model', endpoint.agent), makto.scriptedAgent('script', 'sensible'), own];
  const { rewards } = await makto.playMatch(
    match,
    match.seats.map((_, index) => agents[index % 3]),
  );
  expect([rewards.length, endpoint.requests.length > 0, new Set(asked)]).toEqual([7, true, new Set([3, 6])]);
  await expect(makto.playMatch(match, agents)).rejects.toThrow('7 seats, and there are 3 agents');
});

test("a workspace's games are read and labelled, as the stage labels them or by a program's own rule", async () => {
  const context = stageContext({ game: GAME });
  await battle(context, 'battle', { games: 4, concurrency: 1, seating: { self_play: 'flawed' } });
  await extract(context);
  const workspace = makto.openWorkspace(context.workspace.root);
  const abstains = {
    name: 'abstains',
    good: false,
    reason: '',
    applies: ({ step, target }) => step === 'vote' && !target,
  };
  const [usual, own] = [[], []];
  for await (const game of workspace.games({ agents: ['flawed'] })) {
    usual.push(...makto.labelTurns(game).map(({ turn, rule }) => `${turn.game_id} ${turn.turn} ${rule.name}`));
    own.push(...makto.labelTurns(game, [abstains]));
  }
  const stored = await workspace.query("SELECT concat_ws(' ', game_id, turn, rule) AS label FROM labels");
  expect(usual.sort()).toEqual(stored.map(({ label }) => label).sort());
  expect(own).toHaveLength(
    (await workspace.query('FROM turns WHERE kind = $kind AND target IS NULL', { kind: 'vote' })).length,
  );
  expect(() => makto.openWorkspace(scratch())).toThrow('There is no workspace');
});

test("an endpoint's agent is sent its system prompt, and refuses code", async () => {
  using endpoint = await mockEndpoint();
  const match = makto.werewolf.start(makto.werewolf.settings.parse(GAME), 1);
  const agent = makto.endpointAgent('model', { ...endpoint.agent, system_prompt: 'Be wary.' });
  await makto.playMatch(match, Array(7).fill(agent));
  expect(endpoint.requests[0].body.messages[0].content).toMatch(/Be wary\.$/);
  expect(() => makto.endpointAgent('model', { ...endpoint.agent, code: 'a.ts' })).toThrow('write an Agent instead');
});
