// What makto asks of vLLM on one card, with a small model that it trains first.

import { Workspace } from '../../src/store/workspace.js';
import { makto, settings } from '../support/command.js';

/** Above this, online training itself warns that the server has other weights than the trainer. */
const MOST_DISAGREEMENT = 0.1;
const UPDATES = 3;
const CONFIG = [
  ...['--config', 'smoke'],
  ...settings({
    game: { name: 'spy', style: 'terse', players: 4, spies: 1 },
    records: [],
    demonstrations: null,
    evaluation: { pairs: 2 },
    battle: { games: 40, seating: { self_play: 'sensible' } },
    sft: {
      base: { layers: 2, width: 128, heads: 2, feed_forward: 256, vocabulary: 512 },
      max_steps: 60,
      epochs: 10,
      learning_rate: 3e-3,
      precision: 'bf16',
    },
    serving: { engine: 'vllm' },
    sampling: { max_tokens: 48 },
  }),
];

interface Bench {
  base: string;
  dataset: string;
  workspace: Workspace;
  // biome-ignore lint/suspicious/noExplicitAny: each command has a result of its own
  command(args: string[], more?: object): Promise<{ result: any; log: string }>;
}

type Findings = { failures: string[] } & Record<string, unknown>;

const failed = (conditions: Record<string, boolean>): string[] =>
  Object.keys(conditions).filter((key) => conditions[key]);

/** Two adapters of one base meet on one server. */
async function sharedBase({ base, dataset, command }: Bench, serving: object = {}): Promise<Findings> {
  const adapt = async (seed: number): Promise<string> => {
    const tuning = { 'sft.lora': { rank: 8 }, 'sft.max_steps': 5, seed };
    return (await command(['train', 'sft', '--dataset', dataset, '--base', base], tuning)).result.model;
  };
  const { result, log } = await command(['eval', await adapt(1), await adapt(2)], serving);
  const servers = log.match(/Serving .* with vLLM/g)?.length;
  return {
    servers,
    failures: failed({ 'there was not exactly one server': servers !== 1, 'games failed': result.failed > 0 }),
  };
}

/** The server sleeps while the trainer works, and must then play with the new weights. */
async function inTurns({ base, workspace, command }: Bench, tuning: object): Promise<Findings> {
  const grpo = {
    base,
    learners: ['spies'],
    opponent: 'random',
    updates: UPDATES,
    tasks: 4,
    group_size: 4,
    staleness: 0,
    validate_every: null,
    precision: 'bf16',
    ...tuning,
  };
  const { result } = await command(['run'], { grpo });
  const gaps = await workspace.values<number>(
    "SELECT value FROM updates WHERE model = $model AND metric = 'sampling/disagreement'",
    { model: result.online.learners[0].model },
  );
  const disagreement = Math.max(...gaps);
  const disagree = gaps.length !== UPDATES || disagreement > MOST_DISAGREEMENT;
  return { disagreement, failures: failed({ "the server did not play with the trainer's weights": disagree }) };
}

export const SERVING_CHECKS = {
  'shared-base': sharedBase,
  fp8: (bench: Bench) => sharedBase(bench, { 'serving.quantization': 'fp8', seed: 3 }),
  // Rates at which a server that kept its old weights would disagree.
  'turns-lora': (bench: Bench) => inTurns(bench, { lora: { rank: 8 }, learning_rate: 0.02 }),
  'turns-full': (bench: Bench) => inTurns(bench, { lora: null, learning_rate: 0.005 }),
};

export async function checkServing(
  name: keyof typeof SERVING_CHECKS,
  root: string,
  env: Record<string, string>,
): Promise<Findings> {
  const command: Bench['command'] = async (args, more = {}) => {
    const config = ['battle', 'run'].includes(args[0] as string) ? CONFIG.slice(1) : CONFIG;
    const { stdout, stderr } = await makto(root, [...args, ...config, ...settings(more)], { env });
    return { result: JSON.parse(String(stdout)), log: String(stderr) };
  };
  try {
    // After the first check, these find their work done.
    const { batch } = (await command(['battle'])).result;
    const { dataset } = (await command(['dataset', 'sft', '--batch', batch])).result;
    const { model } = (await command(['train', 'sft', '--dataset', dataset])).result;
    return await SERVING_CHECKS[name]({ base: model, dataset, workspace: Workspace.open(root), command });
  } catch (error) {
    return { failures: [String((error as { stderr?: string }).stderr ?? error).slice(-2000)] };
  }
}
