// What Temporal's UI and command line see of a run, and can change.

import {
  condition,
  defineQuery,
  defineSignal,
  defineUpdate,
  setCurrentDetails,
  setHandler,
  upsertSearchAttributes,
} from '@temporalio/workflow';
import type { Activities } from '../activities/index.js';
import { describeProgress, PROGRESS_SIGNAL, type RunProgress, SEARCH_ATTRIBUTES } from '../src/runs/progress.js';
import type { Limits } from '../src/stage/budget.js';
import { activities } from './activities.js';

type Opened = Awaited<ReturnType<Activities['openRun']>>;

/** Answers for a run from now on. */
export function showRun() {
  let opened: Opened | undefined;
  let latest: RunProgress | undefined;
  const show = (progress: RunProgress): void => {
    if (opened?.searchable && progress.stage !== latest?.stage)
      upsertSearchAttributes([{ key: SEARCH_ATTRIBUTES.stage, value: progress.stage ?? null }]);
    latest = progress;
    setCurrentDetails(describeProgress(progress));
  };

  setHandler(defineQuery('progress'), () => latest ?? { status: 'queued' }, {
    description: "The run's status, stage, progress and spending",
  });
  setHandler(defineSignal<[RunProgress]>(PROGRESS_SIGNAL), (progress) => {
    // One that was sent just before the run ended may arrive after.
    if (latest?.status === 'running' || latest?.status === 'queued') show(progress);
  });
  setHandler(
    defineUpdate<Limits, [unknown]>('setBudget'),
    async (given) => {
      await condition(() => opened !== undefined);
      const limits = await activities.setBudget((opened as Opened).run, given);
      show({ ...(latest as RunProgress), limits });
      return limits;
    },
    { description: 'Changes max_calls, max_total_tokens or max_cost' },
  );

  return {
    opened(about: Opened): void {
      opened = about;
      const { run, tags, progress, searchable } = about;
      if (searchable)
        upsertSearchAttributes([
          { key: SEARCH_ATTRIBUTES.run, value: run.id },
          { key: SEARCH_ATTRIBUTES.game, value: run.config.game.name },
          ...(run.sweep ? [{ key: SEARCH_ATTRIBUTES.sweep, value: run.sweep.id }] : []),
          ...(tags.length > 0 ? [{ key: SEARCH_ATTRIBUTES.tags, value: tags }] : []),
        ]);
      show(progress);
    },
    closed: (progress: RunProgress | undefined): void => progress && show(progress),
  };
}
