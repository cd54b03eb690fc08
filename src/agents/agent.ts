import { sumBy } from 'es-toolkit';
import type { BaseMove, Decision, JsonSchema, Message, SeenEvent } from '../games/game.js';
import { randomMoveFor } from '../games/game.js';
import { isUnfinishedThought } from '../games/json-answer.js';
import { Random } from '../games/random.js';
import type { Cost } from '../stage/budget.js';
import type { WorkTools } from '../stage/performer.js';
import type { Row } from '../store/tables.js';

export interface Prompt {
  messages: Message[];
  schema: JsonSchema | undefined;
}

/** What an agent in code is given besides its prompt. */
export interface Situation {
  /** Null where a question is asked outside a game. */
  view: { role: string; side: string; events: SeenEvent[] } | null;
  /** The JSON that it remembered at the end of its seat's last turn. */
  memory: string | null;
  /** Why its last answer to this turn could not be used. */
  problem: string | null;
  /** For this attempt alone. */
  journal: WorkTools['journal'];
}

export interface Request extends Prompt {
  /** Differs between attempts, and is the same whenever this attempt is made again. */
  seed: number;
  /** Aborted when no new call should be sent. */
  halt: AbortSignal;
  /** Applies where it is below the agent's own limit. */
  max_tokens?: number;
}

export interface Usage {
  model: string;
  prompt_tokens: number | null;
  completion_tokens: number | null;
  latency_ms: number;
  /** Null without a price or a count of tokens. */
  dollars: number | null;
}

export interface Overflow {
  status: 'overflow';
  /** In the provider's words. */
  cause?: string;
  window: number | null;
  prompt_tokens: number | null;
  max_tokens: number;
}

/** One call of a model in training, with the exact tokens that it read and sampled. */
export type Sample = Omit<Row<'samples'>, 'game_id' | 'turn' | 'seat' | 'attempt'>;

export interface Answer {
  status: 'answered';
  text: string;
  reasoning?: string;
  cut_short?: boolean;
  /** Why the server has no text to give, though it may on another attempt. */
  problem?: string;
  /** Whether the system message was sent as the start of the first user message. */
  system_joined?: boolean;
  usage?: Usage;
  sample?: Sample;
  /** From an agent in code. */
  deliberation?: Deliberation;
}

interface Deliberation {
  calls: { messages: Message[]; response: string; sample?: Sample }[];
  /** Which of them gave the answer, if one did. */
  decisive: number | undefined;
  memory: string;
}

/** A request that would be refused again, though others are answered. */
interface Refusal {
  status: 'filtered' | 'refused';
  /** In the provider's words. */
  cause?: string;
  usage: Usage;
}

export type Reply = Answer | Refusal | Overflow;

/** A person has left, or let their time run out. */
interface Absence {
  status: 'absent';
}

/** Why an answer cannot be used, whatever it says. A thought that was cut off may hold a draft that looks like one. */
export function defectOf({ problem, cut_short, text }: Answer): string | undefined {
  if (problem) return problem;
  if (cut_short) return 'the answer ran past max_tokens';
  return isUnfinishedThought(text) ? 'the answer ends inside its reasoning' : undefined;
}

export function totalOf(usages: Usage[]): { [Key in keyof Usage]: Usage[Key] | null } {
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

/** Whoever answers a seat's turns. */
export interface Agent {
  readonly name: string;
  /** Whether an answer costs enough to be journalled. Free answers are simply computed again. */
  readonly costly?: boolean;
  /** Turns the game's prompt into the one that this agent is sent. */
  edit?(messages: Message[]): Message[];
  answer(decision: Decision, request: Request, situation?: () => Situation): Promise<Reply | Absence>;
  /** Plays the turns for which this agent is absent. */
  readonly standIn?: Agent;
  /** Called between an answer and its playing, for an agent whose speed must not show. */
  holdBack?(decision: Decision, move: BaseMove, askedAt: number, halt: AbortSignal): Promise<void>;
  /** Called whenever the game has moved on, for an agent that follows it between its turns. */
  watch?(): void;
}

/** Plays one of the game's scripts or, with none, at random. */
export const scriptedAgent = (name: string, script?: string): Agent => ({
  name,
  costly: false,
  answer: async (decision, { seed }) => {
    const random = new Random(seed);
    const move = script ? decision.scriptedMove(script, random) : await randomMoveFor(decision, random);
    return { status: 'answered', text: decision.write(move) };
  },
});

/** What some calls or turns cost, as far as their providers said. */
export const costOfUsages = (usages: ({ [Key in keyof Usage]: Usage[Key] | null } | undefined)[]): Cost => ({
  tokens: sumBy(usages, (usage) => (usage?.prompt_tokens ?? 0) + (usage?.completion_tokens ?? 0)),
  dollars: sumBy(usages, (usage) => usage?.dollars ?? 0),
});
