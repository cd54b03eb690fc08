import { sumBy } from 'es-toolkit';
import type { Agent, Answer, Overflow, Reply, Sample, Usage } from '../agents/agent.js';
import { defectOf } from '../agents/agent.js';
import { withoutSystemRole } from '../agents/request-bodies.js';
import type { BaseMove, Decision } from '../games/game.js';
import { Random } from '../games/random.js';
import { digest } from '../lib/digest.js';
import type { WorkTools } from '../stage/durable-work.js';
import type { PlayedTurn, TurnDetails } from './record.js';
import { TokenLimit } from './token-limit.js';

const ATTEMPTS = 3;

/** This game cannot go on, though others can. */
export class GameFailed extends Error {}

/** Gets one legal move from an agent: its own, or a marked random one if it gives nothing usable. */
export async function takeTurn(
  decision: Decision,
  agent: Agent,
  gameSeed: number,
  { journal, halt }: WorkTools,
  tokenLimit = new TokenLimit(undefined),
): Promise<Pick<PlayedTurn, 'move' | 'details' | 'samples'>> {
  const name = `${decision.phase}/${decision.seat}`;
  const rejected: TurnDetails['rejected'] = [];
  const usages: Usage[] = [];
  const samples: Sample[] = [];
  const overflowed: string[] = [];
  let shed = 0;
  let room = Infinity;

  for (;;) {
    const messages = decision.messages(shed);
    const attempt = `${name}/${rejected.length}/${shed}${room < Infinity ? `/${room}` : ''}`;
    const key = agent.costly ? `${attempt}#${digest(messages)}` : attempt;
    const seed = new Random(gameSeed, name, rejected.length).below(2 ** 31);
    const ending = (fallback_reason: TurnDetails['fallback_reason'], attempts: number, answer?: Answer) => ({
      samples,
      details: {
        messages: answer?.system_joined ? withoutSystemRole(messages) : messages,
        prompt_source: 'sent' as const,
        shed,
        response: answer?.text ?? null,
        reasoning: answer?.reasoning ?? null,
        fallback_reason,
        attempts,
        rejected,
        calls: null,
        memory: null,
        ...totalOf(usages),
      },
    });
    const { giveUp } = decision;
    if (giveUp && tokenLimit.usedUp) return { move: giveUp, ...ending('truncated', rejected.length) };

    const request = { messages, schema: decision.schema(), seed, halt, max_tokens: Math.min(tokenLimit.tokens, room) };
    const ask = (): Promise<Reply> => agent.answer(decision, request);
    const reply = await (agent.costly ? journal.once(key, ask) : ask());

    if (reply.status === 'overflow') {
      overflowed.push(key);
      if (shed === decision.sheddable) {
        // A shorter answer may still fit.
        const left = (reply.window ?? 0) - (reply.prompt_tokens ?? Infinity);
        if (giveUp && left > 0 && room === Infinity) {
          room = left;
          continue;
        }
        // If even the first prompt does not fit, the game fails instead, since the agent has used no tokens.
        if (giveUp && (room < Infinity || tokenLimit.begun))
          return { move: giveUp, ...ending('truncated', rejected.length + 1) };
        // The user may give the model a larger context and try this game again.
        for (const stale of overflowed) await journal.forget(stale);
        throw new GameFailed(`seat ${decision.seat}, ${decision.phase}: ${describeOverflow(agent, reply)}`);
      }
      shed = shedToFit(decision, shed, reply);
      continue;
    }
    if (reply.usage) {
      usages.push(reply.usage);
      tokenLimit.spend(decision.seat, messages, reply.usage);
    }
    const fallback = (): BaseMove => decision.randomMove(new Random(gameSeed, name, 'fallback'));
    if (reply.status !== 'answered') {
      // The same prompt would be refused again, so it gets no further attempt.
      rejected.push({ response: '', problem: reply.cause ?? reply.status });
      return { move: fallback(), ...ending(reply.status, rejected.length) };
    }

    if (reply.sample) samples.push(reply.sample);
    const defect = defectOf(reply);
    const parsed = defect ? { problem: defect } : decision.parse(reply.text);
    if ('move' in parsed) return { move: parsed.move, ...ending(null, rejected.length + 1, reply) };
    rejected.push({ response: reply.text, problem: parsed.problem });
    if (rejected.length < ATTEMPTS) continue;
    if (giveUp && reply.cut_short) return { move: giveUp, ...ending('truncated', ATTEMPTS, reply) };
    return { move: fallback(), ...ending('unusable', ATTEMPTS, reply) };
  }
}

function totalOf(usages: Usage[]): Pick<TurnDetails, keyof Usage> {
  const total = (key: Exclude<keyof Usage, 'model'>): number | null =>
    usages.some((usage) => usage[key] !== null) ? sumBy(usages, (usage) => usage[key] ?? 0) : null;
  return {
    model: usages.at(-1)?.model ?? null,
    prompt_tokens: total('prompt_tokens'),
    completion_tokens: total('completion_tokens'),
    latency_ms: total('latency_ms'),
    dollars: total('dollars'),
  };
}

/** How many passages to leave out so that the prompt should fit, estimating tokens from characters. */
function shedToFit(decision: Decision, shed: number, { window, prompt_tokens, max_tokens }: Overflow): number {
  const lengthAt = (count: number): number => sumBy(decision.messages(count), ({ content }) => content.length);
  const share = window && prompt_tokens ? (0.95 * (window - max_tokens)) / prompt_tokens : 0.75;
  // Some servers stop counting just past the limit, so always shrink by a tenth at least.
  const length = lengthAt(shed) * Math.min(share, 0.9);
  let count = shed + 1;
  while (count < decision.sheddable && lengthAt(count) > length) count++;
  return count;
}

const describeOverflow = (agent: Agent, { window, prompt_tokens, max_tokens, cause }: Overflow): string =>
  `even at its shortest, the prompt (${prompt_tokens ?? 'uncounted'} tokens) and max_tokens (${max_tokens}) ` +
  `exceed the context of agent "${agent.name}" (${window ?? 'unstated'} tokens). Lower max_tokens or enlarge the context. It said: ${cause}`;
