import type { Agent } from '../agents/agent.js';
import { type Attendance, humanAgent } from '../agents/human.js';
import type { ResolvedAgent } from '../agents/resolve.js';
import { SeatMailbox } from '../agents/seat-mailbox.js';
import { startMatch } from '../games/game.js';
import { Random } from '../games/random.js';
import { GameFailed } from '../lib/errors.js';
import { madeBy } from '../stage/context.js';
import type { WorkTools } from '../stage/performer.js';
import { type GameRecord, storeGames } from '../store/games.js';
import type { AgentJob, ConnectedAgents } from './connections.js';
import { playOut } from './play.js';
import { recordOf, type SeatedAgent } from './record.js';
import type { Purpose, Setup } from './schedule.js';

interface GameItem extends Setup {
  id: string;
  number: number;
  /** For each seat, which of the job's players holds it. */
  seats: number[];
}

/** How a study looks after its table. */
export interface Hosting {
  standIn: ResolvedAgent;
  attendanceOf(person: string): Attendance;
  /** For every agent that is no person. */
  holdBack: NonNullable<Agent['holdBack']>;
}

export const playGamesUnder = (hosting?: Hosting): AgentJob<Purpose, GameItem, GameRecord> => ({
  name: 'games',
  start: (agents, players, source) => ({
    async work(item, tools) {
      const lineup = item.seats.map((player) => players[player] as ResolvedAgent);
      try {
        return { result: await playGame(agents, item, lineup, source, tools, hosting) };
      } catch (error) {
        if (error instanceof GameFailed) return { problems: { [item.id]: error.message } };
        throw error;
      }
    },
    rowsIn: ({ turns }) => turns.length,
    store: (records) => storeGames(agents.context.workspace, records, madeBy(agents.context)),
  }),
});

export const playGames = playGamesUnder();

export const seated = ({ name, id }: ResolvedAgent): SeatedAgent => ({ agent: name, agent_id: id ?? null });

async function playGame(
  { context: { config, workspace, runId }, agentFor }: ConnectedAgents,
  { id, options, seed, rollout, number }: GameItem,
  lineup: ResolvedAgent[],
  source: Purpose,
  tools: WorkTools,
  hosting: Hosting | undefined,
): Promise<GameRecord> {
  const game = config.plugin.game;
  const match = await startMatch(game, options, seed);
  const machine = (player: ResolvedAgent): Agent => ({ ...agentFor(player, number), holdBack: hosting?.holdBack });
  const agents = lineup.map((player, index): Agent => {
    const { name, spec } = player;
    if (spec.type !== 'human') return machine(player);
    const table = { game: game.name, language: game.describe(options).language, via: spec.via };
    const mailbox = SeatMailbox.open(workspace, runId, id, index + 1);
    const person = humanAgent(name, match, mailbox, table, hosting?.attendanceOf(name));
    return { ...person, standIn: hosting && machine(hosting.standIn) };
  });
  const turns = await playOut(match, agents, rollout > 0 ? new Random(seed, rollout).below(2 ** 48) : seed, tools);
  const seats = lineup.map((player) => ({ ...seated(player), person: player.spec.type === 'human' }));
  return recordOf(game, options, match, turns, seats, { game_id: id, seed, source, origin: null });
}
