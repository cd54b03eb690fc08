import { range } from 'es-toolkit';
import type { ResolvedAgent } from '../../agents/resolve.js';
import { type ScheduledGame, type Setup, scheduleGame, setupFor } from '../../arena/schedule.js';
import { bySide } from '../../arena/seating.js';
import { Random } from '../../games/random.js';
import { digest } from '../../lib/digest.js';
import type { TrainingConfig } from '../settings.js';
import { type Learner, policyOf, type Session } from './session.js';
import type { GrpoSettings } from './settings.js';

/** The earlier policy versions that one may meet in self-play. */
export function earlierVersions({ earlier_versions }: GrpoSettings, policyVersion: number): number[] {
  return earlier_versions ? range(0, policyVersion, earlier_versions.every).slice(-earlier_versions.kept) : [];
}

/** An earlier version has a name of its own, so that its turns are not taken for the learner's. */
function earlierSelf(config: TrainingConfig, session: Session, policyVersion: number): ResolvedAgent {
  const policy = policyOf(config, session, session.learners[0] as Learner, policyVersion, false);
  const name = `${policy.name}-v${policyVersion}`;
  return { ...policy, name, fingerprint: digest(name, policy.fingerprint) };
}

/** The games of one task's group. In self-play, some tasks set the learner, on one side, against an earlier version. */
export function groupFor(
  config: TrainingConfig,
  session: Session,
  task: number,
  policyVersion: number,
): ScheduledGame[] {
  const { settings } = session;
  const random = new Random(config.seed, 'opponent', task);
  const earlier = earlierVersions(settings, policyVersion);
  const meetsEarlier = earlier.length > 0 && random.chance(settings.earlier_versions?.share ?? 0);
  const rival = meetsEarlier ? earlierSelf(config, session, random.pick(earlier)) : undefined;
  const { sides } = config.plugin.game;
  const seating = {
    policyVersion,
    recorded: true,
    rival: rival ?? session.opponent,
    held: rival ? [random.pick(sides)] : sides,
  };
  return range(settings.group_size).map((rollout) =>
    scheduleFor(config, session, setupFor(config, 'rollout', task, rollout), seating),
  );
}

/** A model wins half its games against itself, so self-play is validated against the opponent or its starting point. */
export function validationGame(
  config: TrainingConfig,
  session: Session,
  task: number,
  policyVersion: number,
): ScheduledGame {
  const { sides } = config.plugin.game;
  return scheduleFor(config, session, setupFor(config, 'validation', task), {
    policyVersion,
    recorded: false,
    rival: session.opponent ?? earlierSelf(config, session, 0),
    held: [sides[task % sides.length] as string],
  });
}

interface Lineup {
  policyVersion: number;
  recorded: boolean;
  /** Plays the sides that no learner does. */
  rival: ResolvedAgent | undefined;
  /** In self-play, the learner's sides. */
  held: readonly string[];
}

function scheduleFor(config: TrainingConfig, session: Session, setup: Setup, lineup: Lineup): ScheduledGame {
  const { policyVersion, recorded, rival, held } = lineup;
  const teams = config.plugin.game.sides.map((side): [string, ResolvedAgent] => {
    const learner = session.learners.find((each) =>
      session.settings.self_play ? held.includes(side) : each.side === side,
    );
    return [side, learner ? policyOf(config, session, learner, policyVersion, recorded) : (rival as ResolvedAgent)];
  });
  const seating = bySide(Object.fromEntries(teams.map(([side, { name }]) => [side, name])));
  return scheduleGame(
    config,
    setup,
    seating,
    teams.map(([, agent]) => agent),
  );
}
