import { sumBy } from 'es-toolkit';
import type { Agent, Answer, Overflow, Sample, Situation, Usage } from '../agents/agent.js';
import { defectOf, totalOf } from '../agents/agent.js';
import { withoutSystemRole } from '../agents/request-bodies.js';
import type { BaseMove, Decision, Match, Message, Seat } from '../games/game.js';
import { eventsSeenBy, randomMoveFor } from '../games/game.js';
import { Random } from '../games/random.js';
import { digest } from '../lib/digest.js';
import { GameFailed } from '../lib/errors.js';
import type { WorkTools } from '../stage/performer.js';
import { withJournalPrefix } from '../stage/performer.js';
import type { PlayedTurn, TurnDetails } from './record.js';
import { TokenLimit } from './token-limit.js';

const ATTEMPTS = 3;

/** What earlier turns leave to this one. */
interface TurnState {
  match?: Match;
  /** What the seat's agent remembers, if it is in code. */
  memory?: string | null;
  tokenLimit?: TokenLimit;
}

type Taken = Pick<PlayedTurn, 'move' | 'details' | 'samples'>;

/** Gets one legal move for a seat: its agent's own, a stand-in's, or a marked random one if it gives nothing usable. */
export async function takeTurn(
  decision: Decision,
  agent: Agent,
  gameSeed: number,
  tools: WorkTools,
  state: TurnState = {},
): Promise<Taken> {
  const askedAt = Date.now();
  const own = await askFor(decision, agent, gameSeed, tools, state);
  const player = own ? agent : (agent.standIn as Agent);
  const taken =
    own ?? ((await askFor(decision, player, gameSeed, withJournalPrefix(tools, 'stand-in'), state)) as Taken);
  const { holdBack } = player;
  // It is journalled, so that a game which is replayed after a crash does not wait again.
  if (holdBack)
    await tools.journal.once(`${decision.phase}/${decision.seat}/held`, () =>
      holdBack(decision, taken.move, askedAt, tools.halt).then(() => ({ held: true })),
    );
  return own ?? { ...taken, details: { ...taken.details, stand_in: player.name } };
}

/** Undefined if the agent is absent. */
async function askFor(
  decision: Decision,
  agent: Agent,
  gameSeed: number,
  tools: WorkTools,
  { match, memory = null, tokenLimit = new TokenLimit(undefined) }: TurnState,
): Promise<Taken | undefined> {
  const { journal, halt } = tools;
  const name = `${decision.phase}/${decision.seat}`;
  const calls: NonNullable<TurnDetails['calls']> = [];
  const rejected: TurnDetails['rejected'] = [];
  const usages: Usage[] = [];
  const samples: Sample[] = [];
  const overflowed: string[] = [];
  let shed = 0;
  let room = Infinity;

  for (;;) {
    const messages = agent.edit?.(decision.messages(shed)) ?? decision.messages(shed);
    const attempt = `${name}/${rejected.length}/${shed}${room < Infinity ? `/${room}` : ''}`;
    const key = agent.costly ? `${attempt}#${digest(messages)}` : attempt;
    const seed = new Random(gameSeed, name, rejected.length).below(2 ** 31);
    const ending = (fallback_reason: TurnDetails['fallback_reason'], attempts: number, answer?: Answer) => ({
      samples,
      details: {
        messages: promptBehind(answer, messages),
        prompt_source: 'sent' as const,
        shed,
        response: answer?.text ?? null,
        reasoning: answer?.reasoning ?? null,
        fallback_reason,
        attempts,
        rejected,
        calls: calls.length > 0 ? calls : null,
        // What it noted of an answer that was not played is forgotten.
        memory: (fallback_reason ? undefined : answer?.deliberation?.memory) ?? memory,
        stand_in: null,
        ...totalOf(usages),
      },
    });
    const { giveUp } = decision;
    if (giveUp && tokenLimit.usedUp) return { move: giveUp, ...ending('truncated', rejected.length) };

    const request = { messages, schema: decision.schema(), seed, halt, max_tokens: Math.min(tokenLimit.tokens, room) };
    const situation = (): Situation => ({
      view: match ? viewOf(match, decision.seat) : null,
      memory,
      problem: rejected.at(-1)?.problem ?? null,
      journal: withJournalPrefix(tools, attempt).journal,
    });
    const ask = () => agent.answer(decision, request, situation);
    const reply = await (agent.costly ? journal.once(key, ask) : ask());

    if (reply.status === 'absent') return undefined;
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
      // The prompts of an agent in code say nothing of how the conversation has grown.
      const ofCode = 'deliberation' in reply && { prompt_tokens: null };
      tokenLimit.spend(decision.seat, messages, { ...reply.usage, ...ofCode });
    }
    const fallback = async (): Promise<BaseMove> => randomMoveFor(decision, new Random(gameSeed, name, 'fallback'));
    if (reply.status !== 'answered') {
      // The same prompt would be refused again, so it gets no further attempt.
      rejected.push({ response: '', problem: reply.cause ?? reply.status });
      return { move: await fallback(), ...ending(reply.status, rejected.length) };
    }

    for (const { sample } of reply.deliberation?.calls ?? [reply]) if (sample) samples.push(sample);
    for (const { messages, response } of reply.deliberation?.calls ?? []) calls.push({ messages, response });
    const defect = defectOf(reply);
    const parsed = defect ? { problem: defect } : decision.parse(reply.text);
    if ('move' in parsed) return { move: parsed.move, ...ending(null, rejected.length + 1, reply) };
    rejected.push({ response: reply.text, problem: parsed.problem });
    if (rejected.length < ATTEMPTS) continue;
    if (giveUp && reply.cut_short) return { move: giveUp, ...ending('truncated', ATTEMPTS, reply) };
    return { move: await fallback(), ...ending('unusable', ATTEMPTS, reply) };
  }
}

/** The prompt that an answer was given to, which is what training must see. */
function promptBehind(answer: Answer | undefined, asked: Message[]): Message[] {
  const { calls = [], decisive = -1 } = answer?.deliberation ?? {};
  return calls[decisive]?.messages ?? (answer?.system_joined ? withoutSystemRole(asked) : asked);
}

function viewOf({ seats, events }: Match, seat: number): Situation['view'] {
  const { role, side } = seats[seat - 1] as Seat;
  return { role, side, events: eventsSeenBy(events, seat) };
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
