import { activities } from './activities.js';
import { gatherRows } from './practice.js';
import { defineRun } from './run.js';

export { generations } from './generations.js';
export { makto } from './pipeline.js';
export { ranks, shards } from './shards.js';
export { sweep } from './sweep.js';

// Each stage on its own.

export const importGames = defineRun('importGames', (run) => activities.importGames(run, run.args.paths));

export const battle = defineRun('battle', (run) => activities.battle(run));

export const study = defineRun('study', (run) => activities.holdStudy(run));

export const extract = defineRun('extract', (run) => activities.extract(run, run.args));

export const verify = defineRun('verify', async (run) => {
  const games = { batches: [await activities.pinGames(run, run.args)] };
  const { variant } = await activities.extract(run, games);
  return activities.verify(run, games, variant);
});

export const dataset = defineRun('dataset', async (run) => {
  const { objective, ...filter } = run.args;
  const batch = await activities.pinGames(run, filter);
  if (objective === 'sft') return activities.buildSftDataset(run, { batches: [batch] });
  return (await gatherRows(run, batch)).kto_dataset;
});

/** For a schedule. Games that have their labels and verdicts cost nothing again. */
export const extraction = defineRun('extraction', async (run) => {
  const [{ objective, use }, { train_after }] = [run.config, run.args];
  const batch = await activities.pinGames(run, {});
  const { labels, verification, kto_dataset } = await gatherRows(run, batch);
  const { dataset } = kto_dataset;
  const trains = train_after !== undefined && (await activities.isTimeToTrain(run, batch, train_after));
  const trained = trains
    ? await activities.train(run, { objective, dataset, base: use.champion ?? use.sft_model })
    : undefined;
  return { batch, newly_labelled: labels.newly_labelled, verification, dataset, model: trained?.model };
});

export const train = defineRun('train', (run) => activities.train(run, run.args));

export const evaluate = defineRun('evaluate', (run) => activities.evaluate(run, run.args));

export const evaluateTasks = defineRun('evaluateTasks', (run) => activities.evaluateTasks(run, run.args));

export const tournament = defineRun('tournament', async (run) => {
  const { entrants } = run.args;
  const names = await activities.enterTournament(run, entrants);
  const batches: string[] = [];
  let failed = 0;
  for (const [index, candidate] of entrants.entries()) {
    for (const baseline of entrants.slice(index + 1)) {
      const pairing = await activities.evaluate(run, { candidate, baseline });
      batches.push(pairing.batch);
      failed += pairing.failed;
    }
  }
  return { ...(await activities.scoreTournament(run, names, batches)), batches, failed };
});

export const testOffline = defineRun('testOffline', async (run) => {
  const { candidate, baseline, records, ...filter } = run.args;
  const imported = records && (await activities.importGames(run, records));
  const test = await activities.testOffline(
    run,
    { candidate, baseline },
    imported ? { ...filter, batches: [imported.batch] } : filter,
  );
  return { ...test, failed: imported?.failed ?? 0 };
});
