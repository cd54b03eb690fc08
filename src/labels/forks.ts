import { setImmediate } from 'node:timers/promises';
import { range, uniqBy } from 'es-toolkit';
import type { Agent } from '../agents/agent.js';
import { playOut } from '../arena/play.js';
import { rewind } from '../arena/rewind.js';
import { takeTurn } from '../arena/turn.js';
import { Random } from '../games/random.js';
import type { Move } from '../games/werewolf/events.js';
import { strand, type WorkTools } from '../runs/durable-work.js';
import type { GameOutline, StoredTurn } from '../store/games.js';
import type { Row } from '../store/tables.js';

interface Fork {
  id: string;
  game: GameOutline;
  turn: StoredTurn;
  /** Answers the turn again. */
  sampler: Agent;
  /** Play on, in seat order. */
  players: Agent[];
  alternatives: number;
  rollouts: number;
}

/** What the rest of the table can notice of a move. */
const effectOf = ({ target, potion, speech }: Move): string => JSON.stringify([target, potion, speech]);

/**
 * Plays a stored game on from one turn, after the answer that was given (number 0) and after other answers.
 * Rollout n has the same seeds for every answer, so that luck falls alike on all of them.
 */
export async function playFork(fork: Fork, tools: WorkTools): Promise<Row<'forks'>[]> {
  const { id, game, turn, sampler, players } = fork;
  const seedOf = (...name: (string | number)[]): number => new Random(id, ...name).below(2 ** 47);
  const { decision } = rewind(game, turn.turn);
  const sampled = [{ move: JSON.parse(turn.move) as Move, response: turn.response }];
  for (const draw of range(fork.alternatives)) {
    const { move, details } = await takeTurn(decision, sampler, seedOf('draw', draw), strand(tools, `draw ${draw}`));
    if (!details.fallback_reason) sampled.push({ move, response: details.response });
  }
  const answers = uniqBy(sampled, ({ move }) => effectOf(move));

  const rows: Row<'forks'>[] = [];
  for (const [answer, { move, response }] of answers.entries()) {
    const rewards: number[] = [];
    for (const rollout of range(answers.length > 1 ? fork.rollouts : 0)) {
      // Scripted players never wait, and would starve the heartbeat.
      await setImmediate();
      tools.halt.throwIfAborted();
      const { match, moves, decision } = rewind(game, turn.turn);
      // The other ballots of a vote were cast without seeing this one, so they stand.
      match.apply(moves.with(match.pending.indexOf(decision), move));
      await playOut(match, players, seedOf('rollout', rollout), strand(tools, `${answer}.${rollout}`));
      rewards.push(match.outcome?.rewards[turn.seat - 1] as number);
    }
    rows.push({ fork_id: id, game_id: turn.game_id, turn: turn.turn, answer, response, rewards });
  }
  return rows;
}
