import { groupBy, omit } from 'es-toolkit';
import { declaredAgent, type ResolvedAgent, resolveAgent } from '../agents/resolve.js';
import { AgentConnections } from '../arena/connections.js';
import { Random } from '../games/random.js';
import { digest } from '../lib/digest.js';
import { CodeFailed, GameFailed, InputError } from '../lib/errors.js';
import { type StageContext, withLock } from '../stage/context.js';
import { doDurably } from '../stage/durable-work.js';
import {
  AMONG_GAMES,
  type GameOutline,
  promptsOf,
  readGames,
  readShard,
  type StoredTurn,
  turnId,
} from '../store/games.js';
import type { Row } from '../store/tables.js';
import { evidenceIn, judgeFork } from './fork-test.js';
import { type EffectOf, playFork } from './forks.js';
import type { RuleName, RuleSet } from './rule-set.js';
import type { LabelConfig } from './settings.js';

const VERSION = 2;

/** The share of forks that may fail and go without a label. */
const MOST_FAILED = 0.1;

const BETTER: RuleName = {
  name: 'beats_alternatives',
  good: true,
  reason: 'Played on many times, this answer won more often than other answers to the turn, beyond noise.',
};
const WORSE: RuleName = {
  name: 'loses_to_alternatives',
  good: false,
  reason: 'Played on many times, this answer won less often than other answers to the turn, beyond noise.',
};

/** Labels a turn by comparing rollouts after its answer with rollouts after other answers. */
export const counterfactualRules = (effectOf: EffectOf): RuleSet => ({
  version: VERSION,
  rules: [BETTER, WORSE],
  untrained: [],
  verified: true,
  forks: true,
  async variant(context, agents) {
    const { labels, seed, plugin } = context.config;
    const { fingerprint } = (await rolloutAgent(context)) ?? {};
    return digest(omit(labels.counterfactual, ['concurrency']), fingerprint, seed, agents, plugin.revision).slice(0, 8);
  },

  async labeller(context, gameIds, agents) {
    const standIn = await rolloutAgent(context);
    // Variants that fork more or fewer turns share their forks.
    const { alternatives, rollouts } = context.config.labels.counterfactual;
    const shared = `forks-${digest(alternatives, rollouts, standIn?.fingerprint, context.config.seed)}`;
    await withLock(context, shared, () => playMissingForks(context, gameIds, agents, standIn, effectOf));
    return async (shard) =>
      (await settledForks(context, await readShard(shard), agents)).map(({ turn, result }) => ({
        turn,
        rule: result === 'better' ? BETTER : WORSE,
      }));
  },
});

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

async function rolloutAgent(context: StageContext<LabelConfig>): Promise<ResolvedAgent | undefined> {
  const { rollout_agent } = context.config.labels.counterfactual;
  return rollout_agent ? await resolveAgent(context, rollout_agent) : undefined;
}

/** Asking for more turns keeps those chosen before, and their forks. */
function chooseForks(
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
      id: digest(VERSION, plugin.revision, turn.game_id, turn.turn, alternatives, rollouts, standIn?.fingerprint, seed),
      game,
      turn,
    }));
}

async function storedForks({ workspace }: StageContext, games: GameOutline[]): Promise<Record<string, Row<'forks'>[]>> {
  const rows = await workspace.query<Row<'forks'>>(
    `SELECT DISTINCT ON (fork_id, answer) * FROM forks WHERE ${AMONG_GAMES} ORDER BY fork_id, answer`,
    { games: games.map(({ game }) => game.game_id) },
  );
  return groupBy(rows, ({ fork_id }) => fork_id);
}

async function playMissingForks(
  context: StageContext<LabelConfig>,
  gameIds: string[],
  agents: string[],
  standIn: ResolvedAgent | undefined,
  effectOf: EffectOf,
): Promise<void> {
  const { workspace, config, report } = context;
  const { alternatives, rollouts, concurrency, turns_per_game } = config.labels.counterfactual;
  const seated = await resolveSeated(context, gameIds, standIn ? agents : [], standIn);
  await using connections = new AgentConnections(context, [...seated.values(), ...(standIn ? [standIn] : [])]);
  let [done, tried, failed] = [0, 0, 0];

  for await (const games of readGames(workspace, gameIds)) {
    const stored = await storedForks(context, games);
    const chosen = games.flatMap((game) => chooseForks(config, game, agents, standIn));
    const missing = chosen.filter(({ id }) => !stored[id]);
    done += chosen.length - missing.length;
    if (missing.length === 0) continue;
    tried += missing.length;
    const { context: served, agentFor } = await connections.ready();
    const prompts = await promptsOf(
      workspace,
      missing.map(({ turn }) => turn),
    );
    await doDurably(served, {
      key: digest(chosen.map(({ id }) => id)),
      items: missing.map((fork, number) => ({ ...fork, number })),
      concurrency,
      async work({ number, ...fork }, tools) {
        const inSeat = (seat: number): ResolvedAgent =>
          seated.get(fork.game.seats[seat - 1]?.agent as string) as ResolvedAgent;
        const sampler = agentFor(inSeat(fork.turn.seat), number);
        const players = fork.game.seats.map(({ seat }) => agentFor(standIn ?? inSeat(seat), number));
        try {
          return await playFork(
            {
              ...fork,
              promptDigest: digest(prompts.get(turnId(fork.turn))),
              rules: config.plugin.game,
              effectOf,
              sampler,
              players,
              alternatives,
              rollouts,
            },
            tools,
          );
        } catch (error) {
          // Code may fail in one position every time, which must not hold up the rest.
          if (error instanceof CodeFailed && ++failed <= Math.max(1, tried * MOST_FAILED)) {
            report.warn(`The fork of ${turnId(fork.turn)} failed, and gives no label: ${error.message}`);
            return undefined;
          }
          // Going on would mark the game as labelled, and this turn would never be forked again.
          throw error instanceof GameFailed
            ? new InputError(`The fork of ${turnId(fork.turn)}: ${error.message}`)
            : error;
        } finally {
          report.progress('forks', ++done, gameIds.length * turns_per_game);
        }
      },
      rowsIn: ({ length }) => length,
      store(forks, scratch) {
        const id = digest(forks.map(([first]) => first?.fork_id));
        const part = { rows: { forks: forks.flat() }, manifest: { forks: forks.length } };
        return workspace.publish('forks', id, part, scratch);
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
