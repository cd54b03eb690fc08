import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { buildSftDataset } from '../../../src/datasets/sft.js';
import { extract } from '../../../src/labels/extract.js';
import { testOffline } from '../../../src/plugins/werewolf/evaluation/offline.js';
import { checkFacts } from '../../../src/plugins/werewolf/labels/fact-check.js';
import { eventsIn } from '../../../src/plugins/werewolf/labels/turn-facts.js';
import { readGames } from '../../../src/store/games.js';
import { selectGames } from '../../../src/store/selection.js';
import { importRecords } from '../../support/games.js';
import { describeWithReferenceData, originalGames, referenceData } from '../../support/reference-data.js';
import { scratch, stageContext, writeFile } from '../../support/workspace.js';

// Winner, nights, days, speeches, in PK, votes, in PK, wolf picks, checks, guard moves, nights with a potion in hand, shots.
const EXPERT_GAMES = {
  'seer_guard/game_1': ['village', 2, 2, 11, 0, 11, 0, 2, 2, 2, 0, 0],
  'seer_guard/game_2': ['village', 2, 2, 10, 0, 10, 0, 2, 2, 2, 0, 0],
  'seer_guard/game_3': ['werewolves', 3, 2, 13, 2, 17, 6, 5, 2, 3, 0, 0],
  'seer_witch/game_1': ['village', 1, 1, 6, 0, 6, 0, 1, 1, 0, 1, 0],
  'seer_witch/game_2': ['village', 2, 1, 7, 0, 7, 0, 3, 2, 0, 2, 0],
  'seer_witch/game_3': ['village', 2, 1, 7, 0, 7, 0, 3, 2, 0, 2, 0],
  'guard_witch_seer/game_1': ['village', 3, 2, 16, 0, 16, 0, 6, 3, 2, 3, 0],
  'guard_witch_seer/game_2': ['werewolves', 2, 1, 8, 0, 8, 0, 6, 1, 1, 2, 0],
  'guard_witch_seer/game_3': ['village', 2, 1, 7, 0, 7, 0, 4, 2, 2, 2, 0],
  'hunter_witch_seer/game_1': ['village', 2, 2, 13, 0, 13, 0, 4, 2, 0, 2, 1],
  'hunter_witch_seer/game_2': ['werewolves', 2, 2, 11, 0, 11, 0, 6, 2, 0, 2, 1],
  'hunter_witch_seer/game_3': ['village', 2, 1, 8, 0, 8, 0, 3, 2, 0, 2, 0],
};

describeWithReferenceData('the human games', () => {
  const context = stageContext({ sft_dataset: { languages: ['zh', 'en'], held_out: 0.25 } });
  const { workspace } = context;
  beforeAll(async () =>
    expect(await importRecords(context, [referenceData('expert')])).toMatchObject({ added: 24, failed: 0 }),
  );

  test("give the players' own wolf F1, near the 0.742 that the paper has for all 51", async () => {
    const { metrics } = await testOffline(context, { candidate: 'random' });
    expect(metrics.find(({ metric }) => metric === 'offline_wolf_f1').baseline_value).toBeCloseTo(0.761, 3);
  });

  test.each(['zh', 'en'])('replay in %s to their winners, with the published counts', async (language) => {
    const count = (condition) => `count(*) FILTER (${condition})`;
    const rows = await workspace.query(
      `SELECT regexp_extract(origin, '\\w+/game_\\d$') AS name, winner, [
         count(DISTINCT day) FILTER (phase LIKE '%night%'), count(DISTINCT day) FILTER (kind = 'speech'),
         ${count("kind = 'speech'")}, ${count("phase LIKE '%speech_pk'")}, ${count("kind = 'vote'")}, ${count("phase LIKE '%vote_pk'")},
         ${count("phase LIKE '%wolf' AND target IS NOT NULL")}, ${count("phase LIKE '%seer'")}, ${count("phase LIKE '%guard'")},
         ${count("phase LIKE '%witch' AND response IS NOT NULL")}, ${count("phase LIKE '%hunter' AND target IS NOT NULL")}] AS counts
       FROM games JOIN turns USING (game_id) WHERE language = $language GROUP BY ALL`,
      { language },
    );
    expect(Object.fromEntries(rows.map(({ name, winner, counts }) => [name, [winner, ...counts]]))).toEqual(
      EXPERT_GAMES,
    );
  });

  test('give an SFT row for every speech and vote, and keep a game and its translation on one side', async () => {
    await buildSftDataset(context);
    const kinds = await workspace.query(
      'SELECT kind, language, count(*) AS n FROM dataset_rows JOIN games USING (game_id) GROUP BY ALL ORDER BY ALL',
    );
    // Actions, role predictions, speeches and votes, in English and Chinese.
    expect(kinds.map(({ n }) => n)).toEqual([98, 98, 121, 121, 117, 117, 121, 121]);
    const sides = await workspace.query(
      'SELECT split, count(DISTINCT origin) AS n FROM dataset_rows JOIN games USING (game_id) GROUP BY ALL ORDER BY ALL',
    );
    expect(sides).toEqual([
      { split: 'held_out', n: 3 },
      { split: 'train', n: 9 },
    ]);
  });

  test('show the Hunter his own view', async () => {
    const rows = await workspace.query(
      "SELECT prompt FROM turns JOIN games USING (game_id) WHERE phase LIKE '%hunter' AND language = 'en'",
    );
    expect(rows).toHaveLength(2);
    for (const { prompt } of rows) {
      expect(prompt).toContain('Your role: Hunter.');
      expect(prompt).not.toMatch(/you checked|The Werewolves: /);
    }
  });

  test('are not faulted by the fact check', async () => {
    const faulted = [];
    for await (const games of readGames(workspace, await selectGames(workspace))) {
      for (const events of games.map(eventsIn)) {
        for (const [index, { type, text }] of events.entries()) {
          const finding = type === 'speech' && checkFacts({ text, before: events.slice(0, index) });
          if (finding.contradiction) faulted.push(finding.explanation);
        }
      }
    }
    expect(faulted).toEqual([]);
  });
});

describeWithReferenceData("the original release's 400 games", () => {
  const context = stageContext({ labels: { rules: 'original' } });
  const { workspace } = context;
  let games;
  beforeAll(async () => {
    games = originalGames();
    const folder = scratch();
    for (const { id, log } of games) writeFile(`${id}/game_log.json`, log, folder);
    expect(await importRecords(context, [folder])).toMatchObject({ added: 400, failed: 0 });
    await extract(context);
    await extract(stageContext({}, { workspace }));
  });

  test('get the same ten lists from the original rules, label for label', async () => {
    const labels = await workspace.query(
      "SELECT parse_filename(origin) AS id, rule, phase, seat FROM labels JOIN games USING (game_id) WHERE rule_set = 'original'",
    );
    const expected = games.flatMap(({ id, labels }) =>
      Object.entries(labels).flatMap(([rule, list]) =>
        list.map(([phase, seat]) => [id, rule, phase.replace('night_skill_hunter', 'day_skill_hunter'), seat].join()),
      ),
    );
    expect(labels.map((label) => Object.values(label).join()).sort()).toEqual(expected.sort());
  });

  test('get default labels that never conflict, and follow the target of a ballot', async () => {
    const [faults] = await workspace.query(
      `SELECT count(*) - count(DISTINCT (game_id, turn)) AS repeated,
              count(*) FILTER (kind = 'vote' AND good <> (aim.role IS NOT DISTINCT FROM 'werewolf')) AS against_target,
              count(*) FILTER (kind = 'vote' AND own.role = 'werewolf') AS wolf_ballots,
              count(DISTINCT rule) AS rules_fired
       FROM labels JOIN turns USING (game_id, turn, seat) JOIN seats own USING (game_id, seat)
       LEFT JOIN (SELECT game_id, seat AS target, role FROM seats) aim USING (game_id, target) WHERE rule_set = 'default'`,
    );
    expect(faults).toEqual({ repeated: 0, against_target: 0, wolf_ballots: 0, rules_fired: 22 });
  });

  test('differ between the rule sets only where the original is at fault', async () => {
    const only = (set, other) =>
      workspace.query(
        `SELECT kind, good, count(*) AS n FROM (SELECT game_id, turn, good FROM labels WHERE rule_set = $set EXCEPT SELECT game_id, turn, good FROM labels WHERE rule_set = $other)
         JOIN turns USING (game_id, turn) GROUP BY ALL ORDER BY ALL`,
        { set, other },
      );
    expect(await only('default', 'original')).toEqual([]);
    expect((await only('original', 'default')).map((row) => Object.values(row))).toEqual([
      ['action', false, 3], // a first night with nobody to save
      ['speech', true, 32], // 22 by a speaker who was then expelled, and 10 by a distrusted Seer or Witch in PK
      ['vote', false, 299], // on a wolf, but not with the Seer or the crowd
      ['vote', true, 968], // by a special role, but not on a wolf
    ]);
  });
});

describeWithReferenceData("the original release's log folders", () => {
  test('import with their agents, prompts, retries and fallbacks', async () => {
    const context = stageContext();
    const { workspace } = context;
    expect(await importRecords(context, [referenceData('original')])).toMatchObject({ added: 6, failed: 0 });
    const origin = referenceData('original/trial_logs/w-sft_agent_vs_v-makto_agent/game_1');
    const recorded = readFileSync(`${origin}/Player_1.jsonl`, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(
      await workspace.query(
        'SELECT phase, prompt, response, fallback FROM turns JOIN games USING (game_id) WHERE origin = $origin AND seat = 1 ORDER BY turn',
        { origin },
      ),
    ).toEqual(
      recorded.map(({ phase, prompt, response, gen_times }) => ({
        phase,
        prompt,
        response,
        fallback: gen_times === 4,
      })),
    );
    expect(
      await workspace.query(
        'SELECT DISTINCT side, agent FROM seats JOIN games USING (game_id) WHERE origin = $origin ORDER BY side',
        { origin },
      ),
    ).toEqual([
      { side: 'village', agent: 'makto_agent' },
      { side: 'werewolves', agent: 'sft_agent' },
    ]);
    const drawn = await workspace.query(
      "SELECT agent FROM seats JOIN games USING (game_id) WHERE origin LIKE '%competition_logs/game_1' AND seat <= 4 ORDER BY seat",
    );
    expect(drawn.map(({ agent }) => agent)).toEqual(['makto_agent', 'sft_agent', 'gpt', 'gpt4o']);

    const log = JSON.parse(readFileSync(`${origin}/game_log.json`, 'utf8')).map((entry) => ({ ...entry, extra: 1 }));
    expect(await importRecords(context, [writeFile('game_log.json', log)])).toMatchObject({ already_stored: 1 });

    await extract(context);
    expect(
      await workspace.query(
        'SELECT count(rule) AS labelled, count(*) AS n FROM turns LEFT JOIN labels USING (game_id, turn) WHERE fallback',
      ),
    ).toEqual([{ labelled: 0, n: 15 }]);
  });
});
