import { setImmediate } from 'node:timers/promises';
import { range, uniqBy } from 'es-toolkit';
import type { Agent } from '../agents/agent.js';
import { playOut } from '../arena/play.js';
import { rewind } from '../arena/rewind.js';
import { takeTurn } from '../arena/turn.js';
import type { BaseMove, Game } from '../games/game.js';
import { Random } from '../games/random.js';
import { type WorkTools, withJournalPrefix } from '../stage/durable-work.js';
import type { GameOutline, StoredTurn } from '../store/games.js';
import type { Row } from '../store/tables.js';

/** What the other players can observe of a move. Answers with the same effect are played on only once. */
export type EffectOf = (move: BaseMove) => string;

interface Fork {
  id: string;
  rules: Game;
  effectOf: EffectOf;
  game: GameOutline;
  turn: StoredTurn;
  /** Answers the turn again. */
  sampler: Agent;
  /** Play on, in seat order. */
  players: Agent[];
  alternatives: number;
  rollouts: number;
}

/**
 * Plays a stored game on from one turn, after the answer that was given (number 0) and after other answers.
 * Rollout n has the same seeds for every answer, which reduces the variance of their comparison.
 */
export async function playFork(fork: Fork, tools: WorkTools): Promise<Row<'forks'>[]> {
  const { id, rules, effectOf, game, turn, sampler, players } = fork;
  const seedOf = (...name: (string | number)[]): number => new Random(id, ...name).below(2 ** 47);
  const { decision } = rewind(rules, game, turn.turn);
  const sampled = [{ move: JSON.parse(turn.move) as BaseMove, response: turn.response }];
  for (const draw of range(fork.alternatives)) {
    const drawTools = withJournalPrefix(tools, `draw ${draw}`);
    const { move, details } = await takeTurn(decision, sampler, seedOf('draw', draw), drawTools);
    if (!details.fallback_reason) sampled.push({ move, response: details.response });
  }
  const answers = uniqBy(sampled, ({ move }) => effectOf(move));

  const rows: Row<'forks'>[] = [];
  for (const [answer, { move, response }] of answers.entries()) {
    const rewards: number[] = [];
    for (const rollout of range(answers.length > 1 ? fork.rollouts : 0)) {
      // Yield to the event loop, or scripted players, which never wait, would block the heartbeat.
      await setImmediate();
      tools.halt.throwIfAborted();
      const { match, simultaneousMoves, decision } = rewind(rules, game, turn.turn);
      // The other ballots of a vote were cast without seeing this one, so they stand.
      match.apply(simultaneousMoves.with(match.pending.indexOf(decision), move));
      await playOut(match, players, seedOf('rollout', rollout), withJournalPrefix(tools, `${answer}.${rollout}`));
      rewards.push(match.outcome?.rewards[turn.seat - 1] as number);
    }
    rows.push({ fork_id: id, game_id: turn.game_id, turn: turn.turn, answer, response, rewards, other_prompt: false });
  }
  return rows;
}
