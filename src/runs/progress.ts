// What Temporal's own tools show of a run. Workflows run this too, so it imports nothing that needs Node.

import type { Limits } from '../stage/budget.js';
import type { Spending } from '../stage/ledger.js';
import type { RunStatus } from './history.js';
import { costText } from './wording.js';

export interface RunProgress {
  run_id: string;
  status: RunStatus;
  stage?: string;
  /** What the stage counts, such as games. */
  task?: string;
  done?: number;
  total?: number;
  spent: Spending;
  limits: Limits;
}

/** The signal by which a stage tells its workflow. */
export const PROGRESS_SIGNAL = 'reportProgress';

export const SEARCH_ATTRIBUTES = {
  run: { name: 'MaktoRun', type: 'KEYWORD' },
  game: { name: 'MaktoGame', type: 'KEYWORD' },
  stage: { name: 'MaktoStage', type: 'KEYWORD' },
  sweep: { name: 'MaktoSweep', type: 'KEYWORD' },
  tags: { name: 'MaktoTags', type: 'KEYWORD_LIST' },
} as const;

/** The queue that only the workers of another queue which have GPUs serve. */
export const gpuQueueOf = (queue: string): string => `${queue}:gpu`;

export function describeProgress({ run_id, status, stage, task, done, total, spent, limits }: RunProgress): string {
  const outOf = (limit: number | undefined, unit = ''): string => (limit === undefined ? '' : ` of ${unit}${limit}`);
  const where = [stage && `stage **${stage}**`, task && `${done} of ${total} ${task}`].filter(Boolean).join(', ');
  const spending = `Spent ${spent.calls}${outOf(limits.max_calls)} calls, ${spent.tokens}${outOf(limits.max_total_tokens)} tokens and ${costText(spent)}${outOf(limits.max_cost, '$')}.`;
  // Temporal's UI takes what stands between two dollar signs for a formula.
  return `\`${run_id}\` is ${status}${where && `: ${where}`}.\n\n${spending.replace(/\$([\d.,]*\d)/g, '$1 USD')}`;
}
