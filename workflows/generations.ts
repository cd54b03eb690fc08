import { continueAsNew } from '@temporalio/workflow';
import type { League } from '../src/evaluation/promotion.js';
import type { Run } from '../src/runs/request.js';
import { activities } from './activities.js';
import { playAndJudge } from './practice.js';
import { withModels } from './run.js';

/** A child of `makto`. Each generation is an execution of its own, so no history grows with their number. */
export async function generations(run: Run): Promise<League> {
  const league = await activities.readLeague(run);
  const { decided, champion, earlier_champions } = league;
  if (decided >= (run.config.generations ?? 0)) return league;

  const generation = decided + 1;
  const round = withModels(reseeded(run, generation), { champion, earlier_champions });
  const {
    battle,
    kto_dataset: { dataset },
  } = await playAndJudge(round);
  const { model } = await activities.train(round, { objective: run.config.objective, dataset, base: champion });
  await activities.challenge(round, {
    generation,
    candidate: model,
    battle_batch_id: battle.batch,
    dataset_id: dataset,
  });
  return continueAsNew<typeof generations>(run);
}

/** A long stride, so that runs with neighbouring seeds share no deals. */
const reseeded = (run: Run, generation: number): Run => ({
  ...run,
  config: { ...run.config, seed: (run.config.seed + (generation - 1) * 1_000_003) % 2 ** 31 },
});
