import { groupBy } from 'es-toolkit';
import type { Agent } from '../../../agents/agent.js';
import type { ResolvedAgent } from '../../../agents/resolve.js';
import { AgentConnections } from '../../../arena/connections.js';
import { rewind } from '../../../arena/rewind.js';
import { takeTurn } from '../../../arena/turn.js';
import type { EvaluationContext } from '../../../evaluation/settings.js';
import { Random } from '../../../games/random.js';
import { digest } from '../../../lib/digest.js';
import { GameFailed, InputError } from '../../../lib/errors.js';
import { withLock } from '../../../stage/context.js';
import { doDurably } from '../../../stage/durable-work.js';
import type { WorkTools } from '../../../stage/performer.js';
import { AMONG_GAMES, type GameOutline, type StoredTurn } from '../../../store/games.js';
import type { Row } from '../../../store/tables.js';
import { werewolf } from '../game/index.js';
import type { WerewolfSettings } from '../game/options.js';
import { type Guess, rolePrediction } from '../game/role-prediction.js';

export type OfflineAnswer = Row<'offline_answers'>;

/** A wolf knows the answers, so only the village is asked. */
export const villageBallots = ({ turns, seats }: GameOutline): StoredTurn[] =>
  turns.filter(({ kind, seat }) => kind === 'vote' && seats[seat - 1]?.side === 'village');

/** An agent's vote and guess at the roles, from the seat of each village ballot in some games. By game. */
export function answerOffline(
  context: EvaluationContext,
  player: ResolvedAgent,
  games: GameOutline[],
): Promise<Record<string, OfflineAnswer[]>> {
  const { workspace, config, report } = context;
  const { style, max_text_length } = config.game as WerewolfSettings;
  const test_id = digest(werewolf.version, player.fingerprint, style, max_text_length, config.seed);
  const stored = async (): Promise<Record<string, OfflineAnswer[]>> =>
    groupBy(
      await workspace.query<OfflineAnswer>(
        `SELECT DISTINCT ON (game_id, turn) * FROM offline_answers WHERE test_id = $test_id AND ${AMONG_GAMES} ORDER BY game_id, turn`,
        { test_id, games: games.map(({ game }) => game.game_id) },
      ),
      ({ game_id }) => game_id,
    );

  const answer = async (agent: Agent, game: GameOutline, ballot: StoredTurn, tools: WorkTools) => {
    const { game_id, turn } = ballot;
    const { decision } = await rewind(werewolf, game, turn, { style, max_text_length });
    const seed = new Random(config.seed, game_id).below(2 ** 47);
    const vote = await takeTurn(decision, agent, seed, tools);
    const guess = await takeTurn(rolePrediction(decision), agent, seed, tools);
    const wolves = (guess.move as Guess).roles.flatMap((role, index) => (role === 'werewolf' ? [index + 1] : []));
    const fallback = vote.details.fallback_reason !== null;
    return {
      game_id,
      turn,
      agent: agent.name,
      test_id,
      vote: fallback ? null : vote.move.target,
      fallback,
      vote_response: vote.details.response,
      wolves: guess.details.fallback_reason ? null : wolves,
      roles_response: guess.details.response,
    };
  };

  return withLock(context, test_id, async () => {
    const known = await stored();
    const missing = games.filter((game) => !known[game.game.game_id] && villageBallots(game).length > 0);
    if (missing.length === 0) return known;
    await using connections = new AgentConnections(context, [player]);
    const { context: served, agentFor } = await connections.ready();
    let done = games.length - missing.length;
    await doDurably(served, {
      key: test_id,
      items: missing.map((game, number) => ({
        id: digest(test_id, game.game.game_id),
        game,
        agent: agentFor(player, number),
      })),
      concurrency: config.evaluation.concurrency,
      async work({ game, agent }, tools) {
        const answers: OfflineAnswer[] = [];
        try {
          for (const turn of villageBallots(game)) answers.push(await answer(agent, game, turn, tools));
        } catch (error) {
          throw error instanceof GameFailed ? new InputError(`${game.game.origin}: ${error.message}`) : error;
        }
        return { result: answers };
      },
      onDone: () => report.progress('games', ++done, games.length),
      rowsIn: ({ length }) => length,
      store(answers, scratch) {
        const gameIds = answers.map(([first]) => first?.game_id);
        const part = { rows: { offline_answers: answers.flat() }, manifest: { test_id, agent: player.name } };
        return workspace.publish('offline_answers', digest(test_id, gameIds), part, scratch);
      },
    });
    return stored();
  });
}
