import { uniq, uniqBy } from 'es-toolkit';
import type { ResolvedAgent } from '../agents/resolve.js';
import type { AgentJob } from '../arena/connections.js';
import { digest } from '../lib/digest.js';
import { CodeFailed, GameFailed, InputError } from '../lib/errors.js';
import { AMONG_GAMES, type GameOutline, type StoredTurn, turnId } from '../store/games.js';
import type { Row } from '../store/tables.js';
import type { Workspace } from '../store/workspace.js';
import { type EffectOf, playFork } from './forks.js';
import type { LabelConfig } from './settings.js';

interface ForkItem {
  id: string;
  number: number;
  game: GameOutline;
  turn: StoredTurn;
  promptDigest: string;
  /** Which of the job's players answers the turn again, and which plays on in each seat. */
  sampler: number;
  seats: number[];
}

export const playForks: AgentJob<undefined, ForkItem, Row<'forks'>[]> = {
  name: 'forks',
  start({ context, agentFor }, players) {
    const { plugin, labels } = context.config as LabelConfig & { plugin: { effectOf?: EffectOf } };
    const { alternatives, rollouts } = labels.counterfactual;
    const settings = { rules: plugin.game, effectOf: plugin.effectOf ?? JSON.stringify, alternatives, rollouts };
    return {
      async work({ number, sampler, seats, ...fork }, tools) {
        const agentOf = (player: number) => agentFor(players[player] as ResolvedAgent, number);
        try {
          const agents = { sampler: agentOf(sampler), players: seats.map(agentOf) };
          return { result: await playFork({ ...fork, ...settings, ...agents }, tools) };
        } catch (error) {
          if (error instanceof CodeFailed) return { problems: { [fork.id]: error.message } };
          // Going on would mark the game as labelled, and this turn would never be forked again.
          if (error instanceof GameFailed) throw new InputError(`The fork of ${turnId(fork.turn)}: ${error.message}`);
          throw error;
        }
      },
      rowsIn: ({ length }) => length,
      store: (forks) => storeForks(context.workspace, forks.flat()),
    };
  },
};

const storeForks = (workspace: Workspace, rows: Row<'forks'>[]): Promise<void> =>
  workspace.exclusively('forks', async (scratch) => {
    const games = rows.map(({ game_id }) => game_id);
    const stored = new Set(await workspace.values(`SELECT fork_id FROM forks WHERE ${AMONG_GAMES}`, { games }));
    const forks = uniqBy(rows, ({ fork_id, answer }) => `${fork_id}/${answer}`).filter(
      ({ fork_id }) => !stored.has(fork_id),
    );
    const ids = uniq(forks.map(({ fork_id }) => fork_id));
    if (ids.length > 0)
      await workspace.publish('forks', digest(ids), { rows: { forks }, manifest: { forks: ids.length } }, scratch);
  });
