import { planOf } from '../src/runs/plan.js';
import type { Run } from '../src/runs/request.js';
import { activities } from './activities.js';

/** Trains the champion by the run's objective. Before any generation, that is the SFT model. */
export async function learnFromPlay(run: Run, records: string | undefined) {
  const [plan, { use, objective }] = [planOf(run), run.config];
  if (!plan.includes(objective)) return { kto_model: use.kto_model };
  const rows = plan.includes(`${objective} rows`) ? await playAndJudge(run, records) : undefined;
  const dataset = rows?.kto_dataset.dataset ?? (use.kto_dataset as string);
  const kto = await activities.train(run, { objective, dataset, base: use.champion ?? use.sft_model });
  return { kto_model: kto.model, ...rows, kto };
}

/** With no battle in the plan, the games are a stored batch, or the records that SFT did not hold out. */
export async function playAndJudge(run: Run, records?: string) {
  const battle = planOf(run).includes('battle')
    ? await activities.battle(run)
    : { batch: run.config.use.batch ?? (await activities.recordsSeenInSft(run, records as string)) };
  return { battle, ...(await gatherRows(run, battle.batch)) };
}

export async function gatherRows(run: Run, batch: string) {
  const games = { batches: [batch] };
  const labels = await activities.extract(run, games);
  const { variant } = labels;
  const verification = await activities.verify(run, games, variant);
  const kto_dataset = await activities.buildRowsFromPlay(run, games, { variant, verifier: verification.verifier });
  return { labels, verification, kto_dataset };
}
