import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { beforeAll, describe, expect, test } from 'vitest';
import { developmentPython } from '../../scripts/development-python.js';
import { packagePath } from '../../src/lib/package.js';
import { recordsTrainedOn } from '../../src/models/ancestry.js';
import { recordOutcome } from '../../src/runs/history.js';
import { Workspace } from '../../src/store/workspace.js';
import { cliFor } from '../support/cli.js';
import { mockEndpoint } from '../support/endpoint.js';
import { GAME } from '../support/games.js';
import { scratch, writeFile } from '../support/workspace.js';

const workspace = scratch();
const cli = cliFor(workspace);
let run;

beforeAll(async () => {
  run = await cli.json('run', 'smoke', '--name', 'first', '--tag', 'pilot');
});

function copied() {
  const copy = scratch();
  cpSync(workspace, copy, { recursive: true });
  return { ...cliFor(copy), root: copy };
}

describe('names', () => {
  test("a run's name and tags go to its model, and the views list all with their settings", async () => {
    expect(await cli.json('models', '--tag', 'pilot')).toMatchObject([
      { model: run.kto_model, name: 'first', parent: run.sft_model, run_id: run.run_id, steps: 4 },
    ]);
    expect((await cli.json('datasets')).map(({ dataset_id, train_rows }) => [dataset_id, train_rows])).toEqual(
      [run.sft_dataset, run.kto_dataset].map(({ dataset, train_rows }) => [dataset, train_rows]),
    );
    const [{ spent }] = await cli.json('runs', '--tag', 'pilot');
    expect(
      await cli.sql("SELECT name, tags, status, calls, tokens, settings ->> '$.battle.games' AS games FROM runs"),
    ).toEqual([
      { name: 'first', tags: ['pilot'], status: 'finished', calls: spent.calls, tokens: spent.tokens, games: '8' },
    ]);
    expect(await cli.sql('SELECT DISTINCT run_id, schedule_id FROM games')).toEqual([
      { run_id: run.run_id, schedule_id: null },
    ]);
  });

  test('a name or a prefix does wherever an id does, and a run keeps the id', async () => {
    const { json, sql } = copied();
    const [sft, batch] = [run.sft_model.slice(4, 10), run.battle.batch.slice(0, 12)];
    await json('name', run.kto_dataset.dataset.slice(0, 12), '狼-rows');
    const evaluation = await json('eval', 'first', sft, '--config', 'smoke');
    expect(evaluation).toMatchObject({ candidate: run.kto_model, batch: run.evaluations[0].batch });
    expect(await sql(`SELECT args ->> 'candidate' AS model FROM runs WHERE workflow = 'evaluate'`)).toEqual([
      { model: run.kto_model },
    ]);
    expect((await json('train', 'kto', '--config', 'smoke', '--dataset', '狼-rows', '--base', sft)).model).toBe(
      run.kto_model,
    );
    expect((await json('run', 'smoke', '--set', `use={sft_model: sft-${sft}, kto_model: first}`)).kto_model).toBe(
      run.kto_model,
    );
    expect((await json('stats', '--batch', batch, '--agent', sft)).games).toBe(8);
    expect((await json('lineage', 'first')).id).toBe(run.kto_model);
    const [{ game_id }] = await sql('SELECT game_id FROM labels LIMIT 1');
    expect((await json('lineage', game_id.slice(0, 8))).labels.length).toBeGreaterThan(0);
    for (const given of ['first', run.run_id.slice(-6)])
      expect((await json('runs', 'show', given)).run_id).toBe(run.run_id);
  });

  test('names and tags can be changed, and a name that would mislead is refused', async () => {
    const { json, refusal, sql } = copied();
    expect(await refusal('name', run.sft_model, 'first')).toContain(
      `"first" is the name of the model ${run.kto_model}`,
    );
    expect(await refusal('run', 'smoke', '--name', 'first')).toContain('"first" is the name of');
    expect(await refusal('name', 'first', 'champion')).toContain("one of makto's own agents");
    expect(await refusal('tag', 'first', '../x')).toContain('cannot be a name or a tag');
    expect(await refusal('name', 'nothing', 'x')).toContain('has no model, dataset or run "nothing"');
    await json('battle', 'smoke', '--games', 1, '--set', 'battle.seating={self_play: random}');
    await json('battle', 'smoke', '--games', 2, '--set', 'battle.seating={self_play: random}');
    expect(await refusal('runs', 'cancel', 'battle-2')).toMatch(/could be battle-\S+ or battle-\S+: give more of it/);
    await json('name', run.sft_model, 'flawed');
    expect((await json('stats', '--agent', 'flawed')).games).toBe(run.demonstrations.games);
    await json('tag', 'first', 'a', 'b');
    await json('tag', 'first', 'pilot', 'a', '--remove');
    await json('name', 'first', '--remove');
    expect(await sql("SELECT name, tags FROM models WHERE objective = 'kto'")).toEqual([{ name: null, tags: ['b'] }]);
  });
});

test('exports carry cards, and load with datasets and transformers as they are', async () => {
  const { dataset, train_rows, held_out_rows } = run.kto_dataset;
  const folders = [];
  for (const how of ['jsonl trl', 'parquet trl', 'arrow trl', 'csv trl', 'jsonl llama-factory']) {
    const [format, trainer] = how.split(' ');
    folders.push(
      (await cli.json('export', 'dataset', dataset, '--format', format, '--for', trainer, '--out', scratch())).out,
    );
  }
  const { out } = await cli.json('export', 'model', 'first', '--out', scratch());
  const { stdout } = await execa(
    await developmentPython(),
    [packagePath('test/support/load_exports.py'), ...folders, out],
    { env: { HF_HUB_OFFLINE: '1' } },
  );
  expect(JSON.parse(stdout)).toEqual(folders.map(() => ({ train: train_rows, test: held_out_rows })));
  expect(readFileSync(join(folders[0], 'README.md'), 'utf8')).toContain(
    `| battle | \`${run.sft_model}\` | 8 | ${train_rows + held_out_rows} |`,
  );
});

describe('gc', () => {
  test('lists before it deletes, and leaves the work of a run that can go on', async () => {
    using endpoint = await mockEndpoint();
    const { json, refusal, root } = copied();
    const config = writeFile('paid.yaml', {
      game: GAME,
      agents: { paid: endpoint.agent },
      battle: { games: 1, seating: { self_play: 'paid' } },
    });
    for (const [seed, name] of ['wanted', 'dropped'].entries())
      await refusal('battle', config, '--seed', seed, '--max-calls', 2, '--name', name);
    writeFile('training/kto-old/1/state/weights', 'x'.repeat(1000), root);
    await json('runs', 'cancel', 'dropped');

    const listed = await json('gc');
    expect([listed.freeable, listed.kept].map((items) => items.map(({ kind }) => kind))).toEqual([
      ['journal', 'checkpoint'],
      ['journal'],
    ]);
    expect(listed.usage).toContainEqual({ folder: 'training', bytes: 1000 });
    expect(readdirSync(join(root, 'journals'))).toHaveLength(2);
    await json('gc', '--delete');
    expect(readdirSync(join(root, 'journals'))).toHaveLength(1);

    const [{ turns }] = await json('resume', '--max-calls', 1000);
    expect(endpoint.requests).toHaveLength(turns + 2);
    expect(readdirSync(join(root, 'training'))).toEqual([]);
  });

  test('leaves the paid answers of a run that failed, until it is cancelled', async () => {
    using endpoint = await mockEndpoint();
    const root = scratch();
    const { json, refusal } = cliFor(root);
    const config = writeFile('paid.yaml', {
      game: GAME,
      agents: { paid: endpoint.agent },
      battle: { games: 1, seating: { self_play: 'paid' } },
    });
    await refusal('battle', config, '--max-calls', 2);
    const [{ run_id }] = await json('runs');
    recordOutcome(Workspace.open(root), run_id, { status: 'failed', error: 'A setting is wrong.' });
    expect(await json('gc')).toMatchObject({ kept: [{ needed_by: [run_id] }], freeable: [] });
    await json('runs', 'cancel', run_id);
    expect((await json('gc')).freeable).toHaveLength(1);
  });

  test("frees a model's weights, but not its lineage or the games that it has seen", async () => {
    const { json, refusal, root } = copied();
    const seen = () => recordsTrainedOn(Workspace.open(root), { folder: '', checksum: run.kto.weights });
    const before = [await json('lineage', 'first'), await seen()];
    expect(before[1].length).toBeGreaterThan(0);
    await json('gc', run.sft_model, '--delete');
    expect(existsSync(join(root, 'models', run.sft_model))).toBe(false);
    expect([await json('lineage', 'first'), await seen()]).toEqual(before);
    expect((await json('models')).map(({ freed }) => freed)).toEqual([true, false]);
    expect(await refusal('eval', 'first', run.sft_model, '--config', 'smoke')).toContain(
      `has freed the weights of ${run.sft_model}`,
    );
    expect((await json('run', 'smoke')).kto_model).toBe(run.kto_model);
    expect((await json('models')).map(({ freed }) => freed)).toEqual([false, false]);
  });

  test('keeps a model that an unfinished run needs', async () => {
    const { refusal, root } = copied();
    await refusal('eval', 'first', 'random', '--config', 'smoke', '--max-calls', 0);
    await refusal('gc', 'first', '--delete');
    expect(existsSync(join(root, 'models', run.kto_model, 'model.safetensors'))).toBe(true);
  });
});
