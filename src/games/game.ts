import type { z } from 'zod';
import type { Random } from './random.js';

export interface Message {
  role: 'system' | 'user' | 'assistant';
  content: string;
}

export type JsonSchema = Record<string, unknown>;

export const TURN_KINDS = ['action', 'speech', 'vote'] as const;
export type TurnKind = (typeof TURN_KINDS)[number];

/** A move is plain JSON. `target` is the seat that it names, if any. */
export interface BaseMove {
  target: number | null;
}

/** An event is plain JSON, and only its audience may ever be told of it. */
export interface BaseEvent {
  type: string;
  audience: 'all' | number[];
}

export const isSeenBy = ({ audience }: BaseEvent, seat: number): boolean =>
  audience === 'all' || audience.includes(seat);

/** An event as a seat is told of it. Who else was told may be a secret too. */
export type SeenEvent = { type: string } & Record<string, unknown>;

export const eventsSeenBy = (events: readonly BaseEvent[], seat: number): SeenEvent[] =>
  events.filter((event) => isSeenBy(event, seat)).map(({ audience: _audience, ...event }) => event);

export type Parsed<Move> = { move: Move } | { problem: string };

/** One question to one seat, with all that is needed to ask it and to understand the reply. */
export interface Decision<Move extends BaseMove = BaseMove> {
  readonly seat: number;
  /** A seat is asked at most once in a phase, so the two identify a decision within its game. */
  readonly phase: string;
  readonly kind: TurnKind;
  readonly day: number;
  /** How many passages `messages` can leave out for a model whose context is too small. */
  readonly sheddable: number;
  /** The prompt, without its `shed` least important passages. */
  messages(shed?: number): Message[];
  /** A self-contained schema that admits only legal answers. */
  schema(): JsonSchema | undefined;
  parse(answer: string): Parsed<Move>;
  /** The answer that `parse` reads as this move. */
  write(move: Move): string;
  /** A legal move, also played in place of an answer that cannot be used. */
  randomMove(random: Random): Move;
  /** Replaces `randomMove` where only another process can tell what is legal. */
  findLegalMove?(random: Random): Promise<Move>;
  /** What one of the game's `scripts` would play, knowing only what this seat knows. */
  scriptedMove(script: string, random: Random): Move;
  /** In a game that can end early: the move that ends it, played when the allowance or the context is used up. */
  readonly giveUp?: Move;
}

export const randomMoveFor = <Move extends BaseMove>(decision: Decision<Move>, random: Random): Move | Promise<Move> =>
  decision.findLegalMove?.(random) ?? decision.randomMove(random);

export interface Seat {
  seat: number;
  role: string;
  side: string;
}

export interface Outcome {
  /** A side, several joined by `+`, `draw` or `nobody`. In a win rate, a draw counts half and `nobody` as a loss for all. */
  winner: string;
  /** In seat order, what training maximises. Usually 1 for a win, 0.5 for a draw and 0 for a loss. */
  rewards: number[];
  /** Whatever else is worth storing and plotting. */
  metrics?: Record<string, number>;
}

export const hasWon = (side: string, winner: string): boolean => winner.split('+').includes(side);

/** What a person in one seat is told: only what that seat may know, in the order that it happened. */
export interface Briefing {
  rules: string;
  story: string[];
  /** What each role is called in the game's language, if not by its own name. */
  roleNames?: Record<string, string>;
  /** Present while the seat is asked something. */
  form?: {
    question: string;
    /** The legal moves, or null for free text. */
    choices: string[] | null;
    /** Whether the answer has room for a private reason. */
    takesReason?: boolean;
    /** What a person typed, as an answer for the decision's `parse`. */
    answerWith(text: string, reason?: string): string;
  };
}

/** A game in progress. Its options, seed and moves determine it exactly. */
export interface Match<Move extends BaseMove = BaseMove, Event extends BaseEvent = BaseEvent> {
  readonly seats: readonly Seat[];
  readonly events: readonly Event[];
  /** In seat order. Several when they are simultaneous, as in a ballot; none once the game is over. */
  readonly pending: readonly Decision<Move>[];
  readonly outcome: Outcome | undefined;
  /** How far the conversation may grow past its first prompt, and how long its answers may take in all. */
  readonly allowance?: { tokens: number | null; seconds: number | null };
  /** For a game in another process. Until this has been awaited, only the seats' sides are known. */
  begin?(): Promise<void>;
  /** Plays one move for each pending decision, in the same order. Only a match with `begin` may return a promise. */
  apply(moves: readonly Move[]): void | Promise<void>;
  /** For forks: has chance decide afresh all that it has not decided yet, so that a lucky move does not pass for a good one. */
  reseed?(seed: number): void;
  briefing(seat: number): Briefing;
}

/** Which task to draw: the `index`th of the sequence that `seed` names, from one of two sets that never overlap. */
export interface Ticket {
  seed: number;
  index: number;
  heldOut: boolean;
}

/** `Settings` come from a config, and `Options` are those of one task. Both are plain JSON. */
export interface Game<Settings = unknown, Options = Settings, Played extends Match = Match> {
  readonly name: string;
  /** Raised whenever the same options, seed and answers would give other prompts or another game. */
  readonly version: number;
  /** Checks a config's `game` section and fills in its defaults. It must accept its own output. */
  readonly settings: z.ZodType<Settings>;
  /** The teams. The first is the one that online training teaches unless told otherwise. */
  readonly sides: readonly string[];
  /** Scripted players, the strongest first. Each is also an agent of that name. */
  readonly scripts: readonly string[];
  /** Which of `Outcome.metrics` are shares from 0 to 1, for evaluations to compare. */
  readonly rates?: RegExp;
  /** For a game with many tasks, such as pairs of words. Without it, the settings are the options, and a seed is a task. */
  draw?(settings: Settings, ticket: Ticket): Options;
  /** How many held-out tasks there are, if the settings fix that. */
  heldOutTasks?(settings: Settings): number;
  /** `board` groups tasks in reports. A model is warned about when it meets a `wording` that it was not trained on. */
  describe(options: Options): { board: string; language: string; wording: string };
  start(options: Options, seed: number): Played;
}

export async function startMatch<Options, Played extends Match>(
  game: Game<unknown, Options, Played>,
  options: Options,
  seed: number,
): Promise<Played> {
  const match = game.start(options, seed);
  await match.begin?.();
  return match;
}
