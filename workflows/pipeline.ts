import { executeChild, workflowInfo } from '@temporalio/workflow';
import { type Matchup, playable } from '../src/evaluation/matchups.js';
import { planOf } from '../src/runs/plan.js';
import type { Run } from '../src/runs/request.js';
import { activities } from './activities.js';
import { generations } from './generations.js';
import type { ExpertGames } from './practice.js';
import { learnFromPlay } from './practice.js';
import { defineRun, withModels } from './run.js';

/** Multi-agent KTO or, if the config has that section, GRPO. `planOf` says which of the stages a run has. */
export const makto = defineRun('makto', async (request) => {
  const imported = planOf(request).includes('import')
    ? await activities.importGames(request, request.config.records)
    : undefined;
  const demonstrations = planOf(request).includes('demonstrate') ? await activities.demonstrate(request) : undefined;
  const experts = { records: imported?.batch, demonstrations: demonstrations?.batch };
  const imitation = await imitateExperts(request, experts);
  const run = withModels(request, { sft_model: imitation.sft_model });
  const { models, gains, ...training } = await improve(run, imitation.sft_model, experts);
  const measures = await measureGain(withModels(run, models), gains, imported?.batch);
  return { imported, demonstrations, ...imitation, ...models, ...training, ...measures };
});

async function imitateExperts(run: Run, { records, demonstrations }: ExpertGames) {
  const [plan, { use, grpo }] = [planOf(run), run.config];
  if (!plan.includes('sft')) return { sft_model: (grpo?.base ?? use.sft_model) as string };
  const batches = [records, demonstrations].filter((batch) => batch !== undefined);
  const sft_dataset = plan.includes('sft rows') ? await activities.buildSftDataset(run, { batches }) : undefined;
  const sft = await activities.train(run, {
    objective: 'sft',
    dataset: sft_dataset?.dataset ?? (use.sft_dataset as string),
  });
  return { sft_model: sft.model, sft_dataset, sft };
}

/** Trains on from the SFT model. `gains` are the matchups of each new model against its parent. */
async function improve(run: Run, start: string, experts: ExpertGames) {
  if (run.config.grpo) return learnOnline(run, start);
  if (planOf(run).includes('promotion')) return holdLeague(run);
  const { kto_model, ...training } = await learnFromPlay(run, experts);
  return {
    models: { kto_model },
    gains: [{ candidate: 'kto', baseline: run.config.use.champion ?? 'sft' }],
    ...training,
  };
}

async function learnOnline(run: Run, start: string) {
  const { grpo, use } = run.config;
  const online = planOf(run).includes('grpo') ? await activities.trainOnline(run, start) : undefined;
  const given = use.grpo_model as string;
  const learners = online?.learners ?? [{ model: given, side: await activities.trainedSide(run, given) }];
  const gains = learners.map(({ model, side }) => ({
    candidate: model,
    baseline: start,
    side,
    // A model that learnt every side meets its parent head to head.
    opponent: grpo?.opponent ?? (side && start),
  }));
  return { models: { grpo_model: learners[0]?.model }, gains, online };
}

async function holdLeague(run: Run) {
  const { workflowId, runId } = workflowInfo();
  const { champion, earlier_champions, promotions, latest } = await executeChild(generations, {
    workflowId: `${workflowId}/generations/${runId}`,
    args: [run],
  });
  const gains = promotions > 0 ? [{ candidate: 'kto', baseline: earlier_champions.at(-1) as string }] : [];
  return {
    models: { champion, kto_model: promotions > 0 ? champion : undefined },
    gains,
    promotions,
    generations: latest,
  };
}

/** On games of their own, since those that promoted a model flatter it. The run's own gains come first. */
async function measureGain(run: Run, gains: Matchup[], records: string | undefined) {
  const { candidate = 'champion', baseline } = gains[0] ?? {};
  const offline = planOf(run).includes('offline')
    ? await activities.testOffline(run, { candidate, baseline }, { batches: [records as string] })
    : undefined;
  const evaluations = [];
  for (const matchup of playable([...gains, ...run.config.evaluation.also], run.config))
    evaluations.push(await activities.evaluate(run, matchup));
  return { offline, evaluations };
}
