import { mapValues, range } from 'es-toolkit';
import { playAtRandom, unlessCodeFailed } from '../arena/random-play.js';
import { setupFor } from '../arena/schedule.js';
import { type Seating, seatAgents } from '../arena/seating.js';
import type { LoadedConfig } from '../config/schema.js';
import type { BaseMove, TurnKind } from '../games/game.js';
import { randomMoveFor } from '../games/game.js';
import { Random } from '../games/random.js';

export const SAMPLE_GAMES = 60;
/** Roughly true of both English and Chinese, in the tokenizers of current chat models. */
export const BYTES_A_TOKEN = 4;
export interface SampleTurn {
  agent: string;
  kind: TurnKind;
  side: string;
  prompt_tokens: number;
  completion_tokens: number;
}

/** A script's move, with texts as long as a model's. */
function withTypicalTexts({ game, plugin }: LoadedConfig, move: BaseMove): BaseMove {
  // A text keeps its end, since that may hold the move itself.
  const texts = mapValues(plugin.typicalTokens?.(move, game) ?? {}, (tokens = 0, field) =>
    String(Reflect.get(move, field) ?? '').padStart(tokens * BYTES_A_TOKEN, '.'),
  );
  return { ...move, ...texts };
}

/** The turns of some games as a script would play them. */
export async function samplePlay(config: LoadedConfig, seating: Seating, heldOut = false): Promise<SampleTurn[]> {
  const { game } = config.plugin;
  const [script] = game.scripts;
  const tokensIn = (text: string): number => Buffer.byteLength(text) / BYTES_A_TOKEN;
  const turns: SampleTurn[] = [];
  for (const seed of range(SAMPLE_GAMES)) {
    const { options } = setupFor(config, heldOut ? 'evaluation' : 'battle', seed);
    const random = new Random(seed, 'sample');
    const agents = seatAgents(seating, game.start(options, seed).seats, random, config.plugin);
    await playAtRandom(config, { options, seed }, random, async (decision, _random, { seats }) => {
      const { seat, kind } = decision;
      const played = script ? decision.scriptedMove(script, random) : await randomMoveFor(decision, random);
      const move = withTypicalTexts(config, played);
      const texts = decision.messages().map(({ content }) => content);
      turns.push({
        agent: agents[seat - 1] as string,
        kind,
        side: seats[seat - 1]?.side as string,
        prompt_tokens: tokensIn(texts.join('')),
        completion_tokens: tokensIn(decision.write(move)),
      });
      return move;
    }).catch(unlessCodeFailed);
  }
  return turns;
}
