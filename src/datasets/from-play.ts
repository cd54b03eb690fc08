import { buildDpoDataset } from './dpo.js';
import { buildKtoDataset } from './kto.js';
import { buildRftDataset } from './rft.js';
import type { PlayObjective } from './settings.js';

/** How labelled turns become each objective's rows. */
export const BUILDERS: Record<PlayObjective, typeof buildKtoDataset> = {
  kto: buildKtoDataset,
  dpo: buildDpoDataset,
  rft: buildRftDataset,
};
