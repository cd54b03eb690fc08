import { join } from 'node:path';
import { omit } from 'es-toolkit';
import type { OwnParts } from '../../agents/own-parts.js';
import { ownPartsOf } from '../../agents/own-parts.js';
import { type ResolvedAgent, resolveAgent } from '../../agents/resolve.js';
import { digest } from '../../lib/digest.js';
import type { TrainedModel } from '../../models/ancestry.js';
import { type Model, resolveModel } from '../../models/resolve.js';
import { gpusFor } from '../../runtime/gpus.js';
import { extensionOf } from '../extension.js';
import type { TrainingConfig, TrainingContext } from '../settings.js';
import { OPERATIONAL } from '../trainer-settings.js';
import { type Placed, placeLearners, takesTurns } from './placement.js';
import type { GrpoSettings } from './settings.js';

/** Raised whenever the same settings would train another model. */
const VERSION = 2;

export interface Learner extends Placed {
  /** The id of the model that it becomes, and its name in every game on the way. */
  model: string;
  /** Each update's episodes arrive in `inbox`, and the weights that follow appear in `weightsDir`. */
  inbox: string;
  weightsDir: string;
}

/** All that is settled before an online training starts. */
export interface Session {
  id: string;
  settings: GrpoSettings;
  /** Holds the inboxes and weights. It outlives a crash, and is removed at the end. */
  folder: string;
  parent: Model;
  /** The same as the parent, unless the session extends the parent's training. */
  start: Model;
  extends: TrainedModel['extends'];
  learners: Learner[];
  opponent: ResolvedAgent | undefined;
  /** The prompts and code through which the learners play. */
  own: OwnParts;
  /** Whether the trainers and the servers have one GPU in turn. */
  takesTurns: boolean;
}

export async function planSession(context: TrainingContext, base: string): Promise<Session> {
  const { config, workspace } = context;
  const settings = config.grpo as GrpoSettings;
  const gpus = await gpusFor(context, settings.device !== 'cpu' || config.serving.engine !== 'cpu');
  const start = await resolveModel(context, base);
  const extension = settings.extend ? extensionOf(workspace, settings.extend, { objective: 'grpo', start }) : undefined;
  const parent = settings.extend ? await resolveModel(context, settings.extend) : start;
  const opponent = settings.opponent ? await resolveAgent(context, settings.opponent) : undefined;
  const placed = placeLearners(config, gpus.length);
  const own = ownPartsOf(config.sampling);
  const operational = OPERATIONAL.filter((key) => key !== 'checkpoint_every_s' && key !== 'machines');
  const id = `online-${digest(
    VERSION,
    config.plugin.revision,
    omit(config.game, ['module']),
    config.seed,
    { ...omit(config.sampling, ['timeout_s', 'retry_for_s']), ...own.identity },
    omit(settings, [...operational, 'base', 'learners', 'opponent', 'concurrency']),
    placed.map(({ side }) => side).sort(),
    parent.checksum,
    opponent?.fingerprint,
  )}`;
  const folder = workspace.path('training', id);
  const learners = placed.map((learner) => ({
    ...learner,
    model: `grpo-${digest(id, learner.side)}`,
    inbox: join(folder, learner.side, 'inbox'),
    weightsDir: join(folder, learner.side, 'weights'),
  }));
  return {
    id,
    settings,
    folder,
    parent,
    start,
    extends: extension?.extends,
    learners,
    opponent,
    own,
    takesTurns: takesTurns(placed, gpus.length),
  };
}

export const weightsFolder = ({ weightsDir }: Learner, update: number): string => join(weightsDir, String(update));

/** A learner with one policy version. Rollouts are drawn from the whole distribution, as the gradient assumes. */
export function policyOf(
  { sampling }: TrainingConfig,
  { parent, own, settings }: Session,
  learner: Learner,
  policyVersion: number,
  recorded: boolean,
): ResolvedAgent {
  return {
    name: learner.model,
    spec: {
      type: 'checkpoint',
      model: learner.model,
      serving: learner.serving,
      ...sampling,
      ...(recorded && { top_p: undefined }),
    },
    model: { ...parent, name: learner.model },
    own,
    fingerprint: digest(learner.model, policyVersion, recorded),
    version: {
      number: policyVersion,
      // Version 0 is the checkpoint itself, under its usual name.
      weights:
        policyVersion > 0
          ? { name: `${learner.model}@${policyVersion}`, folder: weightsFolder(learner, policyVersion) }
          : undefined,
      recorded,
      learning: settings,
    },
  };
}
