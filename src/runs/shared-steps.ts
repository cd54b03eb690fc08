import { omit } from 'es-toolkit';
import get from 'es-toolkit/compat/get';
import { digest } from '../lib/digest.js';
import type { Stage } from './plan.js';
import type { Run } from './request.js';
import type { Step } from './steps.js';

/** The sections of a config that bear on no stage before the one that they stand beside. */
const FIRST_READ_BY: [Stage, string[]][] = [
  ['sft', []],
  ['battle', ['battle']],
  ['label', ['labels', 'kto_dataset.agents', 'kto_dataset.source']],
  ['verify', ['verification']],
  ['grpo', ['kto_dataset', 'objective', 'kto', 'dpo', 'rft', 'grpo', 'generations', 'promotion']],
  ['evaluate', ['evaluation']],
];

/** Equal for steps of a sweep that are certain to do the same work. */
export function identityOf({ config }: Run, step: Step): string {
  const place = FIRST_READ_BY.findIndex(([stage]) => stage === (step.stage === 'demonstrate' ? 'sft' : step.stage));
  // In a league, the battles of later generations depend on the training before them.
  const later =
    place < 0 || (config.generations && place > 0) ? [] : FIRST_READ_BY.slice(place + 1).flatMap(([, keys]) => keys);
  const own = FIRST_READ_BY.slice(0, place + 1).flatMap(([, keys]) => keys.map((key) => get(config, key)));
  return digest(step, own, omit(config as Record<string, unknown>, later));
}
