import { range } from 'es-toolkit';
import { setupFor } from '../arena/fixtures.js';
import { type Seating, seatAgents } from '../arena/seating.js';
import { gameOf, isWerewolf } from '../config/games.js';
import type { Config } from '../config/schema.js';
import type { BaseMove, TurnKind } from '../games/game.js';
import { Random } from '../games/random.js';

export const SAMPLE_GAMES = 60;
/** Roughly true of both English and Chinese, in the tokenizers of current chat models. */
export const BYTES_A_TOKEN = 4;
/** How many tokens a model is taken to write, in each field of a move that holds free text. */
const TOKENS = { speech: 150, reason: 80, notes: 80, description: 25, reply: 200 };

export interface SampleTurn {
  agent: string;
  kind: TurnKind;
  side: string;
  prompt_tokens: number;
  completion_tokens: number;
}

/** A script's move, with texts as long as a model's. */
function wordy({ game }: Config, move: BaseMove): BaseMove {
  if (game.style === 'terse' || game.module) return move;
  const longest = isWerewolf(game) ? (game.max_text_length ?? Infinity) : Infinity;
  const given: Record<string, unknown> = { ...(isWerewolf(game) && { reason: 'x', notes: 'x' }), ...move };
  const texts = Object.entries(TOKENS)
    .filter(([field]) => given[field])
    .map(([field, tokens]) => [
      field,
      String(given[field])
        .padStart(tokens * BYTES_A_TOKEN, '.')
        .slice(-longest),
    ]);
  return { ...move, ...Object.fromEntries(texts) };
}

/** The turns of some games as a script would play them. */
export function samplePlay(config: Config, seating: Seating, heldOut = false): SampleTurn[] {
  const game = gameOf(config.game);
  const [script] = game.scripts;
  const tokensIn = (text: string): number => Buffer.byteLength(text) / BYTES_A_TOKEN;
  return range(SAMPLE_GAMES).flatMap((seed) => {
    const match = game.start(setupFor(config, heldOut ? 'evaluation' : 'battle', seed).options, seed);
    const random = new Random(seed, 'sample');
    const agents = seatAgents(seating, match.seats, random);
    const turns: SampleTurn[] = [];
    while (!match.outcome) {
      const moves = match.pending.map((decision) => {
        const { seat, kind } = decision;
        const move = wordy(config, script ? decision.scriptedMove(script, random) : decision.randomMove(random));
        turns.push({
          agent: agents[seat - 1] as string,
          kind,
          side: match.seats[seat - 1]?.side as string,
          prompt_tokens: tokensIn(
            decision
              .messages()
              .map(({ content }) => content)
              .join(''),
          ),
          completion_tokens: tokensIn(decision.write(move)),
        });
        return move;
      });
      match.apply(moves);
    }
    return turns;
  });
}
