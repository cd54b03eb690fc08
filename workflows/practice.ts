import { planOf } from '../src/runs/plan.js';
import type { Run } from '../src/runs/request.js';
import { activities } from './activities.js';

/** The batches of a run's imported and demonstrated games. */
export interface ExpertGames {
  records?: string;
  demonstrations?: string;
}

/** Trains the champion by the run's objective. Before any generation, that is the SFT model. */
export async function learnFromPlay(run: Run, experts: ExpertGames) {
  const [plan, { use, objective }] = [planOf(run), run.config];
  if (!plan.includes(objective)) return { kto_model: use.kto_model };
  const rows = plan.includes(`${objective} rows`) ? await playAndJudge(run, experts) : undefined;
  const dataset = rows?.kto_dataset.dataset ?? (use.kto_dataset as string);
  const kto = await activities.train(run, { objective, dataset, base: use.champion ?? use.sft_model });
  return { kto_model: kto.model, ...rows, kto };
}

export async function playAndJudge(run: Run, experts: ExpertGames = {}) {
  const battle = planOf(run).includes('battle')
    ? await activities.battle(run)
    : { batch: await storedGames(run, experts) };
  return { battle, ...(await gatherRows(run, battle.batch)) };
}

/** With no battle in the plan: a named batch, the demonstrations, or the records that SFT did not hold out. */
async function storedGames(run: Run, { records, demonstrations }: ExpertGames): Promise<string> {
  const { use, kto_dataset } = run.config;
  if (use.batch) return use.batch;
  return kto_dataset.source === 'demonstrations'
    ? (demonstrations as string)
    : activities.recordsSeenInSft(run, records as string);
}

export async function gatherRows(run: Run, batch: string) {
  const games = { batches: [batch] };
  const labels = await activities.extract(run, games);
  const { variant } = labels;
  const verification = await activities.verify(run, games, variant);
  const kto_dataset = await activities.buildRowsFromPlay(run, games, { variant, verifier: verification.verifier });
  return { labels, verification, kto_dataset };
}
