import { counted } from '../lib/figures.js';
import type { StageContext } from '../stage/context.js';
import { readRuns } from './history.js';

/** Whether enough games have come since the last time that this run's schedule trained. */
export async function isTimeToTrain(
  { workspace, report, scheduleId }: StageContext,
  batch: string,
  needed: number,
): Promise<boolean> {
  const trainedOn = readRuns(workspace).flatMap(({ workflow, schedule, outcome }) => {
    const isOwn = workflow === 'extraction' && schedule === scheduleId && outcome?.status === 'finished';
    const result = isOwn ? (outcome.result as { batch: string; model?: string }) : undefined;
    return result?.model ? [result.batch] : [];
  });
  const [fresh = 0] = await workspace.values<number>(
    `SELECT count(*) FROM batch_games
     WHERE batch_id = $batch AND game_id NOT IN (SELECT game_id FROM batch_games WHERE batch_id = $last)`,
    { batch, last: trainedOn.at(-1) ?? '' },
  );
  report.note(`${counted(fresh, 'game')} not yet trained on, and training needs ${needed}.`);
  return fresh >= needed;
}
