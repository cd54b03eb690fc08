import { groupBy } from 'es-toolkit';
import { type ResolvedAgent, resolveAgent } from '../agents/resolve.js';
import { Random } from '../games/random.js';
import { digest } from '../lib/digest.js';
import type { Cost } from '../stage/budget.js';
import { totalCost } from '../stage/budget.js';
import type { StageContext } from '../stage/context.js';
import { AMONG_GAMES, type GameOutline, readGames, type StoredTurn } from '../store/games.js';
import type { Row } from '../store/tables.js';
import { evidenceIn, judgeFork } from './fork-test.js';
import type { LabelConfig } from './settings.js';

/** Raised whenever the same turn and settings would give another fork, or another label. */
export const FORK_VERSION = 2;

export interface SettledFork {
  turn: StoredTurn;
  role: string;
  result: 'better' | 'worse';
  /** The first is the one that was given. */
  answers: Row<'forks'>[];
}

/** The stored forks of some games, under a config's settings, that found the given answer better or worse. */
export async function settledForks(
  context: StageContext<LabelConfig>,
  games: GameOutline[],
  agents: string[],
): Promise<SettledFork[]> {
  const [standIn, stored] = [await rolloutAgent(context), await storedForks(context, games)];
  return games
    .flatMap((game) => chooseForks(context.config, game, agents, standIn))
    .flatMap(({ id, game, turn }) => {
      const answers = stored[id] ?? [];
      const result = judgeFork(evidenceIn(answers), context.config.labels.counterfactual.rollouts);
      const role = game.seats[turn.seat - 1]?.role as string;
      return result && result !== 'flat' ? [{ turn, role, result, answers }] : [];
    });
}

export async function rolloutAgent(context: StageContext<LabelConfig>): Promise<ResolvedAgent | undefined> {
  const { rollout_agent } = context.config.labels.counterfactual;
  return rollout_agent ? await resolveAgent(context, rollout_agent) : undefined;
}

/** Asking for more turns keeps those chosen before, and their forks. */
export function chooseForks(
  { labels, seed, plugin }: LabelConfig,
  game: GameOutline,
  agents: string[],
  standIn: ResolvedAgent | undefined,
): { id: string; game: GameOutline; turn: StoredTurn }[] {
  const { turns_per_game, kinds, alternatives, rollouts } = labels.counterfactual;
  const wanted = ({ seat, kind, fallback, response }: StoredTurn): boolean =>
    kinds.includes(kind) &&
    !fallback &&
    response !== null &&
    (agents.length === 0 || agents.includes(game.seats[seat - 1]?.agent as string));
  return new Random(seed, game.game.game_id, 'forks')
    .shuffled(game.turns)
    .filter(wanted)
    .slice(0, turns_per_game)
    .map((turn) => ({
      id: digest(
        FORK_VERSION,
        plugin.revision,
        turn.game_id,
        turn.turn,
        alternatives,
        rollouts,
        standIn?.fingerprint,
        seed,
      ),
      game,
      turn,
    }));
}

export async function storedForks(
  { workspace }: StageContext,
  games: GameOutline[],
): Promise<Record<string, Row<'forks'>[]>> {
  const rows = await workspace.query<Row<'forks'>>(
    `SELECT DISTINCT ON (fork_id, answer) * FROM forks WHERE ${AMONG_GAMES} ORDER BY fork_id, answer`,
    { games: games.map(({ game }) => game.game_id) },
  );
  return groupBy(rows, ({ fork_id }) => fork_id);
}

export async function costOfForks(
  context: StageContext<LabelConfig>,
  gameIds: string[],
  agents: string[],
): Promise<Cost> {
  const standIn = await rolloutAgent(context);
  const costs: Cost[] = [];
  for await (const games of readGames(context.workspace, gameIds)) {
    const stored = await storedForks(context, games);
    const chosen = games.flatMap((game) => chooseForks(context.config, game, agents, standIn));
    costs.push(totalCost(chosen.flatMap(({ id }) => stored[id] ?? [])));
  }
  return totalCost(costs);
}
