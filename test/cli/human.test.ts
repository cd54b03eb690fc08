import { expect, test } from 'vitest';
import { cliFor, processesMentioning, sitAt } from '../support/cli.js';
import { mockEndpoint } from '../support/endpoint.js';
import { scratch, writeFile } from '../support/workspace.js';

test('a person sees only their own view, is asked again after an illegal move, and can quit and come back', async () => {
  using endpoint = await mockEndpoint();
  const workspace = scratch();
  const cli = cliFor(workspace);
  const config = writeFile('play.yaml', {
    game: { board: '9p_seer_witch_guard', language: 'en' },
    agents: { paid: endpoint.agent },
    battle: { games: 1, seating: { werewolves: 'paid', village: 'paid', replace: { seats: 'seer', agent: 'human' } } },
  });
  const lines = ['42', '', 'who?', 'x'.repeat(5001), '9', '/quit'];
  const first = await sitAt(cli.start('battle', config, '--seed', 3), () => lines.shift());
  expect([first.exitCode, lines]).toEqual([130, []]);
  expect(first.stderr.match(/That is .*/g)).toEqual([
    ...Array(3).fill('That is not a legal move.'),
    'That is over 5000 characters.',
  ]);
  expect(first.stderr).toContain('makto resume');
  expect(await processesMentioning(workspace)).toEqual([]);

  expect((await sitAt(cli.start('resume'), () => null)).exitCode).toBe(130);
  const last = await sitAt(cli.start('resume'), (choices) => choices?.[0] ?? 'I say "<b>hello</b>"');
  expect(last.exitCode, last.stderr).toBe(0);
  expect(last.stderr).toMatch(/You (won|lost)\. The roles: 1 \w+/);

  const turns = await cli.sql(
    "SELECT seat, kind, target, fallback, move FROM turns JOIN seats USING (game_id, seat) WHERE agent = 'human' ORDER BY turn",
  );
  expect(turns[0]).toMatchObject({ kind: 'action', target: 9 });
  expect(turns.filter(({ fallback }) => fallback)).toEqual([]);
  expect(JSON.parse(turns.find(({ kind }) => kind === 'speech').move).speech).toBe('I say "<b>hello</b>"');
  const seen = first.stderr + last.stderr;
  expect(new Set(seen.match(/\[seat \d+\]/g))).toEqual(new Set([`[seat ${turns[0].seat}]`]));
  expect(seen).toContain('Night 1: you checked player 9');
  expect(seen).not.toMatch(/The Werewolves: |wolf \d named|wolves attacked|you protected|you used|reason \d|notes \d/);

  const [{ paid }] = await cli.sql('SELECT count(model) AS paid FROM turns');
  const requests = endpoint.requests.map(({ body }) => JSON.stringify(body));
  expect(new Set(requests).size).toBe(paid);
});

test('the original’s Human type seats one person for a whole side, for one game', async () => {
  using endpoint = await mockEndpoint();
  const cli = cliFor(scratch());
  const config = writeFile(
    'human.yaml',
    `env_config: {n_player: 7, n_werewolf: 2, n_villager: 3, n_seer: 1, n_witch: 1}
agent_config:
  werewolf: {model_type: Human, model_params: {tokenizer: null, llm: None, temperature: None}}
  villager: {model_type: sft_agent, model_params: {ip: 127.0.0.1, port: ${endpoint.port}}}`,
  );
  const { exitCode, stdout, stderr } = await sitAt(
    cli.start('battle', config, '--json'),
    (choices) => choices?.[0] ?? '过',
  );
  expect(exitCode, stderr).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({ games: 1, fallbacks: 0 });
  expect(new Set(stderr.match(/\[\d+号\]/g)).size).toBe(2);
  expect(await cli.sql("SELECT role, count(*) AS seats FROM seats WHERE agent = 'Human' GROUP BY role")).toEqual([
    { role: 'werewolf', seats: 2 },
  ]);
});
