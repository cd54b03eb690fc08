import { basename, join } from 'node:path';
import { groupBy, uniq } from 'es-toolkit';
import { digest } from '../lib/digest.js';
import { isExpected } from '../lib/errors.js';
import { readJson } from '../lib/json.js';
import type { StageContext } from '../stage/context.js';
import { usesVllm } from './placement.js';
import { type Model, resolveModel } from './resolve.js';
import type { Learning, ServingSettings } from './settings.js';
import { type FindSnapshot, type VllmWeights, weightsAsTrained } from './vllm-weights.js';

type Member = { model: Model; weights: VllmWeights };

/** The models of one server. If there are several, they are adapters of one base, and perhaps that base. */
export interface ServerGroup {
  models: [Member, ...Member[]];
  settings: ServingSettings;
  learns?: Learning;
}

/** A server caches prefixes by model name, so different weights must never share one. */
export const servedName = ({ name, checksum, quantization }: Model): string =>
  `${name}@${checksum.slice(0, 8)}${quantization ? `-${quantization}` : ''}`;

export const stopTokensOf = ({ folder }: Model): number[] =>
  [readJson<{ eos_token_id?: number | number[] }>(join(folder, 'generation_config.json'))?.eos_token_id ?? []].flat();

const downloader =
  (context: StageContext): FindSnapshot =>
  async (id, trainedAt) => {
    const { folder } = await resolveModel(context, id).catch((error) => {
      if (!isExpected(error)) throw error;
      return { folder: '' };
    });
    // A snapshot's folder is named after its commit.
    return basename(folder) === basename(trainedAt) ? folder : undefined;
  };

/** Differs between two machines that would compute some model differently. */
export const arithmeticOf = (groups: ServerGroup[]): string =>
  digest(
    groups
      .flatMap(({ models }) =>
        models.map(({ model, weights }) => [servedName(model), weights.dtype, Boolean(weights.adapter)]),
      )
      .sort(),
  );

/** Models share a vLLM if each would be computed there just as on its own. */
export async function groupByBase(
  context: StageContext,
  wanted: { model: Model; settings: ServingSettings; learns?: Learning }[],
  gpus: number,
): Promise<ServerGroup[]> {
  const members = [];
  for (const { model, settings, learns } of wanted) {
    // A learner's adapters apply to the merged checkpoint, which vLLM rounds to bf16, since it has no adapters in float32.
    const plain = learns || !usesVllm(settings, gpus);
    const weights = plain ? { folder: model.folder } : await weightsAsTrained(model, downloader(context));
    const shared = [weights.folder, weights.dtype ?? ownDtypeOf(model), uniq(stopTokensOf(model)).sort(), settings];
    const mayShare = !plain && (weights.adapter || !weights.dtype);
    members.push({ model, weights, settings, learns, key: mayShare ? JSON.stringify(shared) : servedName(model) });
  }
  return Object.values(groupBy(members, ({ key }) => key)).flatMap((group) => {
    // vLLM gives its base one name. Two models without an adapter are the same weights under two names.
    const [, ...aliases] = group.filter(({ weights }) => !weights.adapter);
    return [group.filter((each) => !aliases.includes(each)), ...aliases.map((alias) => [alias])].map((models) => ({
      models: models as [Member, ...Member[]] & typeof models,
      settings: group[0]?.settings as ServingSettings,
      learns: group[0]?.learns,
    }));
  });
}

/** What vLLM computes a checkpoint in when it is not told. */
function ownDtypeOf({ folder }: Model): string {
  const { dtype, torch_dtype } = readJson<{ dtype?: string; torch_dtype?: string }>(join(folder, 'config.json')) ?? {};
  return (dtype ?? torch_dtype) === 'float16' ? 'float16' : 'bfloat16';
}
