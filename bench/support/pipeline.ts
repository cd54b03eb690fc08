import { digest } from '../../src/lib/digest.js';
import { Workspace } from '../../src/store/workspace.js';
import { settings } from './command.js';

/** Every stage, with a tiny model that trains for real, and a paid API as its opponent and judge. */
export const pipelineWith = (agent: object, games: number, more: object = {}): string[] => [
  ...['run', 'smoke', '--seed', '2'],
  ...settings({
    agents: { paid: agent },
    battle: { games, concurrency: 4, seating: { village: 'sft', werewolves: 'paid' } },
    verification: { judge: 'paid', concurrency: 1 },
    'sft.max_steps': 60,
    'sft.epochs': 4,
    'sft.checkpoint_every_s': 0.5,
    kto: { learning_rate: 1e-3, epochs: 10, max_steps: 30, checkpoint_every_s: 0.5, device: 'cpu' },
    ...more,
  }),
];

const RESULTS = {
  games: 'SELECT * EXCLUDE (stored_at, run_id) FROM games',
  seats: 'FROM seats',
  turns: 'SELECT * EXCLUDE (latency_ms) FROM turns',
  events: 'FROM events',
  labels: 'FROM labels',
  verdicts: 'FROM verdicts',
  dataset_rows: 'FROM dataset_rows',
};

/** A digest of every row of each view, so that one which is missing, changed or there twice shows. */
export async function resultsIn(folder: string): Promise<Record<string, string>> {
  const workspace = Workspace.open(folder);
  const results: Record<string, string> = {
    models: digest(workspace.manifests<{ weights: string }>('models').map(({ weights }) => weights)),
  };
  for (const [view, sql] of Object.entries(RESULTS))
    results[view] = digest(await workspace.query(`${sql} ORDER BY ALL`));
  return results;
}

export const differences = (one: Record<string, string>, other: Record<string, string>): string[] =>
  Object.keys(one).filter((view) => one[view] !== other[view]);
