import type { JsonSchema, Message, SeenEvent, TurnKind } from '../../games/game.js';
import type { Random } from '../../games/random.js';

/** What an agent in code knows and can do in one turn. It holds nothing that the seat may not see. */
export interface Turn<Memory = Record<string, unknown>, Options = Record<string, unknown>> {
  seat: number;
  role: string | null;
  side: string | null;
  phase: string;
  kind: TurnKind;
  /** The prompt that a model alone would be sent, and the schema of its legal answers. */
  messages: Message[];
  schema: JsonSchema | undefined;
  events: SeenEvent[];
  /** Why the last answer to this turn could not be used, if there was one. */
  problem: string | null;
  /** From the agent's settings. */
  options: Options;
  /** Plain JSON. What is left here is there again on this seat's next turn of this game. */
  memory: Partial<Memory>;
  /** Seeded, so that a turn which is played again after a crash asks the same questions. */
  random: Random;
  /** Calls the agent's model, within the run's budget. A string is sent as one user message. */
  ask(prompt: string | Message[], schema?: JsonSchema): Promise<string>;
  /** Why the game could not use an answer, if it could not. */
  problemWith(answer: string): string | undefined;
  randomAnswer(): Promise<string>;
}

/** The default export of an agent's module. If it returns what a call gave, that call is what training sees. */
export type CodeAgent<Memory = Record<string, unknown>, Options = Record<string, unknown>> = (
  turn: Turn<Memory, Options>,
) => string | Promise<string>;
