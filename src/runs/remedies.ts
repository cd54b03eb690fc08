// The changes to a config that save GPU memory, in the order in which a researcher would accept them.

import { sortBy, sumBy, uniq } from 'es-toolkit';
import type { LoadedConfig } from '../config/schema.js';
import { withContext } from '../models/footprint.js';
import type { Step } from './steps.js';

type Section = 'serving' | 'grpo' | Extract<Step, { kind: 'training' }>['objective'];

interface Change {
  section: Section;
  key: string;
  value: unknown;
  /** Changes that leave the result as it is weigh least. */
  weight: number;
}

interface Room {
  gpus: number;
  /** Of the longest prompt with its answer. */
  tokens: number;
  hasExperts: boolean;
}

const LEAST_CONTEXT = 4096;

/** Each way to take at most one change from each list. */
const combinations = <Item>(lists: Item[][][]): Item[][] =>
  lists.reduce((sofar, choices) => sofar.flatMap((taken) => [[], ...choices].map((more) => [...taken, ...more])), [
    [],
  ] as Item[][]);

function forTrainer(
  config: LoadedConfig,
  section: Exclude<Section, 'serving'>,
  { gpus, hasExperts }: Room,
): Change[][] {
  const own = config[section] as Partial<LoadedConfig['kto']>;
  const change = (key: keyof typeof own, value: unknown, weight: number): Change[] =>
    (own[key] ?? null) === value ? [] : [{ section, key, value, weight }];
  const [sharded, whole] = [change('sharding', 'fsdp', 1), change('sharding', 'none', 0)];
  const lora = own.lora ? [] : change('lora', { rank: 16 }, 8);
  const mayShard = gpus > 1 && !own.quantization && own.optimizer !== 'adamw_8bit';
  return [
    ...(mayShard ? [sharded, [...lora, ...sharded]] : []),
    [...change('optimizer', 'adamw_8bit', 4), ...whole],
    lora,
    [...lora, ...whole],
    ...(section === 'grpo' || hasExperts ? [] : [[...lora, ...change('quantization', 'nf4', 16), ...whole]]),
  ].filter((changes) => changes.length > 0);
}

function forServers({ serving, grpo }: LoadedConfig, { gpus, tokens }: Room): Change[][][] {
  const change = (key: string, value: unknown, weight: number): Change[] => [
    { section: 'serving', key, value, weight },
  ];
  const context = Math.max(LEAST_CONTEXT, 2 ** Math.ceil(Math.log2(tokens)));
  const wider = [2, 4, 8].filter((count) => count > serving.tensor_parallel && count <= gpus);
  return [
    [change('vllm_args', withContext(serving.vllm_args, context), 2)],
    wider.map((count) => change('tensor_parallel', count, 1 + count / 10)),
    serving.quantization || grpo ? [] : [change('quantization', 'fp8', 16)],
  ];
}

function changed(config: LoadedConfig, changes: Change[]): LoadedConfig {
  const copy = { ...config };
  for (const { section, key, value } of changes) Object.assign(copy, { [section]: { ...copy[section], [key]: value } });
  return copy;
}

/** The options of the mildest changes after which a run `fits`. */
export function smallestRemedy(
  config: LoadedConfig,
  steps: Step[],
  room: Room,
  fits: (config: LoadedConfig) => boolean,
): string | undefined {
  const trainers = uniq(
    steps.flatMap((step) => (step.kind === 'training' ? step.objective : step.stage === 'grpo' ? step.stage : [])),
  );
  const candidates = combinations([
    ...trainers.map((section) => forTrainer(config, section, room)),
    ...forServers(config, room),
  ]);
  return sortBy(candidates, [(changes) => sumBy(changes, ({ weight }) => weight), 'length'])
    .find((changes) => fits(changed(config, changes)))
    ?.map(optionFor)
    .join(' ');
}

function optionFor({ section, key, value }: Change): string {
  if (key === 'lora') return `--set ${section}.lora.rank=${(value as { rank: number }).rank}`;
  return typeof value === 'object'
    ? `--set '${section}.${key}=${JSON.stringify(value)}'`
    : `--set ${section}.${key}=${value}`;
}
