import type { Agent } from '../agents/agent.js';
import type { Match, Message } from '../games/game.js';
import type { WorkTools } from '../stage/performer.js';
import type { StoredTurn } from '../store/games.js';
import { PromptCache } from './prompt-cache.js';
import type { PlayedTurn } from './record.js';
import { TokenLimit } from './token-limit.js';
import { takeTurn } from './turn.js';

type Remembered = Pick<StoredTurn, 'seat' | 'memory'>;

/**
 * Plays a match to its end. Simultaneous decisions are asked together and applied in seat order. `earlier` are the turns
 * of a match that is under way.
 */
export async function playOut(
  match: Match,
  agents: Agent[],
  seed: number,
  tools: WorkTools,
  earlier: Remembered[] = [],
): Promise<PlayedTurn[]> {
  const memories = new Map(earlier.map(({ seat, memory }) => [seat, memory]));
  const turns: { turn: PlayedTurn; prompt(): Message[] }[] = [];
  const cache = new PromptCache();
  const tokenLimit = new TokenLimit(match.allowance);
  for (;;) {
    for (const agent of agents) agent.watch?.();
    if (match.outcome) break;
    // Wait for all of them: when one seat's call fails, the others' paid answers must still reach the journal.
    const results = await Promise.allSettled(
      match.pending.map(async (decision) => ({
        decision,
        eventsBefore: match.events.length,
        ...(await takeTurn(decision, agents[decision.seat - 1] as Agent, seed, tools, {
          match,
          memory: memories.get(decision.seat),
          tokenLimit,
        })),
      })),
    );
    const played = results.map((result) => {
      if (result.status === 'rejected') throw result.reason;
      return result.value;
    });
    await match.apply(played.map(({ move }) => move));
    for (const turn of played) turns.push({ turn, prompt: cache.keep(turn.details.messages) });
    for (const { decision, details } of played) {
      details.messages = [];
      memories.set(decision.seat, details.memory);
    }
  }
  for (const { turn, prompt } of turns) turn.details.messages = prompt();
  return turns.map(({ turn }) => turn);
}
