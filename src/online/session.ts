import { join } from 'node:path';
import { omit } from 'es-toolkit';
import { type Entrant, resolveEntrant } from '../agents/entrant.js';
import { type Fixture, fixtureFor, type Setup } from '../arena/fixtures.js';
import { bySide } from '../arena/seating.js';
import { editionOf, gameOf } from '../config/games.js';
import type { Config } from '../config/schema.js';
import { digest } from '../digest.js';
import { type Model, resolveModel } from '../models/resolve.js';
import { type GrpoSettings, OPERATIONAL } from '../models/settings.js';
import type { StageContext } from '../runs/context.js';
import { visibleGpus } from '../runtime/gpus.js';
import { type Placed, placeLearners } from './placement.js';

/** Raised whenever the same settings would train another model. */
const VERSION = 2;

export interface Learner extends Placed {
  /** The id of the model that it becomes, and its name in every game on the way. */
  model: string;
  /** Each update's episodes arrive in `inbox`, and the weights that follow appear in `weights`. */
  inbox: string;
  weights: string;
}

/** All that is settled before an online training starts. */
export interface Session {
  id: string;
  settings: GrpoSettings;
  /** Holds the inboxes and weights. It outlives a crash, and is removed at the end. */
  folder: string;
  parent: Model;
  learners: Learner[];
  opponent: Entrant | undefined;
}

export async function planSession(context: StageContext, base: string): Promise<Session> {
  const { config, workspace } = context;
  const settings = config.grpo as GrpoSettings;
  const parent = await resolveModel(context, base);
  const opponent = settings.opponent ? await resolveEntrant(context, settings.opponent) : undefined;
  const placed = placeLearners(config, (await visibleGpus()).length);
  const id = `online-${digest(
    VERSION,
    editionOf(config.game),
    omit(config.game, ['module']),
    config.seed,
    omit(config.sampling, ['timeout_s', 'retry_for_s']),
    omit(settings, [
      ...OPERATIONAL.filter((key) => key !== 'checkpoint_every_s'),
      'base',
      'learners',
      'opponent',
      'concurrency',
    ]),
    placed.map(({ side }) => side).sort(),
    parent.weights,
    opponent?.fingerprint,
  )}`;
  const folder = workspace.path('training', id);
  const learners = placed.map((learner) => ({
    ...learner,
    model: `grpo-${digest(id, learner.side)}`,
    inbox: join(folder, learner.side, 'inbox'),
    weights: join(folder, learner.side, 'weights'),
  }));
  return { id, settings, folder, parent, learners, opponent };
}

/** What a server calls a learner's weights. Those before any update are its checkpoint's own. */
export const servedAs = ({ model }: Learner, weights: number): string => `${model}@${weights}`;

/** Who plays with one version of the weights. Rollouts are drawn from the whole distribution, as the gradient assumes. */
export function entrantsOf({ sampling }: Config, session: Session, weights: number, recorded: boolean): Entrant[] {
  const learners = session.learners.map(
    (learner): Entrant => ({
      name: learner.model,
      spec: {
        type: 'checkpoint',
        model: learner.model,
        serving: learner.serving,
        ...sampling,
        ...(recorded && { top_p: undefined }),
      },
      model: { ...session.parent, name: learner.model },
      fingerprint: digest(learner.model, weights, recorded),
      version: { weights, served_as: weights > 0 ? servedAs(learner, weights) : undefined, recorded },
    }),
  );
  return [...learners, ...(session.opponent ? [session.opponent] : [])];
}

/** Roles are dealt once, and each seat's model follows from its side. */
export function tableFor(config: Config, { learners, opponent }: Session, setup: Setup, entrants: Entrant[]): Fixture {
  const agentOf = (side: string): string =>
    learners.find((learner) => learner.side === side)?.model ?? (opponent as Entrant).name;
  const teams = Object.fromEntries(gameOf(config.game).sides.map((side) => [side, agentOf(side)]));
  return fixtureFor(config, setup, bySide(teams), entrants);
}
