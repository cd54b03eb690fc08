import { declaredAgent, type ResolvedAgent, resolveAgent } from '../agents/resolve.js';
import { AgentConnections } from '../arena/connections.js';
import { digest } from '../lib/digest.js';
import { InputError } from '../lib/errors.js';
import type { StageContext } from '../stage/context.js';
import { AMONG_GAMES, promptsOf, readGames, turnId } from '../store/games.js';
import { chooseForks, storedForks } from './chosen-forks.js';
import { playForks } from './play-forks.js';
import type { LabelConfig } from './settings.js';

/** The share of forks that may fail and go without a label. */
const MOST_FAILED = 0.1;

/** Plays and stores the forks of some games that the workspace lacks. */
export async function playMissingForks(
  context: StageContext<LabelConfig>,
  gameIds: string[],
  agents: string[],
  standIn: ResolvedAgent | undefined,
): Promise<void> {
  const { workspace, config, report } = context;
  const { concurrency, turns_per_game } = config.labels.counterfactual;
  const seated = await resolveSeated(context, gameIds, standIn ? agents : [], standIn);
  const players = [...seated.values(), ...(standIn ? [standIn] : [])];
  await using connections = new AgentConnections(context, players);
  let [done, tried, failed] = [0, 0, 0];

  for await (const games of readGames(workspace, gameIds)) {
    const stored = await storedForks(context, games);
    const chosen = games.flatMap((game) => chooseForks(config, game, agents, standIn));
    const missing = chosen.filter(({ id }) => !stored[id]);
    done += chosen.length - missing.length;
    tried += chosen.length;
    if (missing.length === 0) continue;
    const prompts = await promptsOf(
      workspace,
      missing.map(({ turn }) => turn),
    );
    await connections.share(playForks, {
      key: digest(chosen.map(({ id }) => id)),
      players,
      input: undefined,
      items: missing.map((fork, number) => {
        const inSeat = (seat: number) => seated.get(fork.game.seats[seat - 1]?.agent as string) as ResolvedAgent;
        return {
          ...fork,
          number,
          promptDigest: digest(prompts.get(turnId(fork.turn))),
          sampler: players.indexOf(inSeat(fork.turn.seat)),
          seats: fork.game.seats.map(({ seat }) => players.indexOf(standIn ?? inSeat(seat))),
        };
      }),
      concurrency,
      onDone({ id, turn }, { problems }) {
        const problem = problems?.[id];
        // Code may fail in one position every time, which must not hold up the rest.
        if (problem !== undefined && ++failed > Math.max(1, tried * MOST_FAILED))
          throw new InputError(`The fork of ${turnId(turn)}: ${problem}`);
        if (problem !== undefined) report.warn(`The fork of ${turnId(turn)} failed, and gives no label: ${problem}`);
        report.progress('forks', ++done, gameIds.length * turns_per_game);
      },
    });
  }
}

/** The agents of stored games, or just `wanted` among them, by name. `standIn` replaces those who cannot be asked again. */
async function resolveSeated(
  context: StageContext<LabelConfig>,
  games: string[],
  wanted: string[],
  standIn: ResolvedAgent | undefined,
): Promise<Map<string, ResolvedAgent>> {
  const { workspace, config } = context;
  const rows = await workspace.query<{ agent: string; agent_id: string | null }>(
    `SELECT DISTINCT agent, agent_id FROM seats WHERE ${AMONG_GAMES} AND (len($wanted) = 0 OR list_contains($wanted, agent)) ORDER BY ALL`,
    { games, wanted },
  );
  // A model from a folder or a hub goes by another name in games than in the config.
  const { sft_model, champion, earlier_champions = [] } = config.use;
  const own = new Map<string, ResolvedAgent>();
  for (const reference of [sft_model, champion, ...earlier_champions].filter((model) => model !== undefined)) {
    const player = await resolveAgent(context, reference);
    own.set(player.name, player);
  }
  const players = new Map<string, ResolvedAgent>();
  for (const { agent, agent_id } of rows) {
    const spec = declaredAgent(config, agent);
    const known = spec ? spec.type !== 'human' : workspace.manifest('models', agent) !== undefined;
    const player = own.get(agent) ?? (known ? await resolveAgent(context, agent) : standIn);
    if (!player) {
      throw new InputError(
        `"${agent}" played in these games, and cannot be asked to play on. Give a config that has this agent, or set labels.counterfactual.rollout_agent.`,
      );
    }
    if (agent_id && player !== standIn && player.id !== agent_id)
      throw new InputError(
        `Some of these games were played by another "${agent}" than this config's, so it cannot answer their turns again. Choose its own with --batch.`,
      );
    players.set(agent, player);
  }
  return players;
}
