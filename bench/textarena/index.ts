// Random players in every TextArena environment, or in those whose ids match the argument. Each game is then replayed
// from its seed and moves in another process.
import { countBy, groupBy, isEqual, mapValues, range } from 'es-toolkit';
import { execa } from 'execa';
import { playAtRandom } from '../../src/arena/random-play.js';
import { setupFor } from '../../src/arena/schedule.js';
import { loadConfig } from '../../src/config/load.js';
import { withPlugin } from '../../src/config/schema.js';
import { pythonFor } from '../../src/environments/packages.js';
import { type BaseMove, randomMoveFor } from '../../src/games/game.js';
import { Random } from '../../src/games/random.js';
import { messageOf } from '../../src/lib/errors.js';

const GAMES = 3;
const [pattern = ''] = process.argv.slice(2);

const interpreter = await pythonFor('textarena', { note: console.error });
const listing = 'from textarena.envs.registration import ENV_REGISTRY; print(*ENV_REGISTRY)';
const { stdout } = await execa(interpreter, ['-c', listing]);
// The other ids are the same games with other wrappers.
const ids = stdout.split(' ').filter((id) => !/-(raw|train)$/.test(id) && new RegExp(pattern).test(id));

async function survey(textarena: string): Promise<{ result: string; cause?: string }> {
  // Other settings get another process.
  const configWith = (timeout_s: number) =>
    withPlugin(loadConfig({ game: { textarena }, python: { interpreter, processes: 1, timeout_s } }));
  const [first, second] = [configWith(60), configWith(61)];
  let refused = false;
  try {
    for (const index of range(GAMES)) {
      const [setup, random, moves] = [setupFor(first, 'battle', index), new Random(index), [] as BaseMove[]];
      const played = await playAtRandom(first, setup, random, async (decision) => {
        moves.push(await randomMoveFor(decision, random));
        return moves.at(-1) as BaseMove;
      });
      const replayed = await playAtRandom(second, setup, random, () => moves.shift() as BaseMove);
      if (!isEqual([played.events, played.outcome], [replayed.events, replayed.outcome]))
        throw new Error('it does not replay in another process');
      refused ||= /attempted an invalid move|Invalid Move:/.test(JSON.stringify(played.events));
    }
  } catch (error) {
    return { result: 'failed', cause: messageOf(error).replace(textarena, '').replace(/^:? /, '') };
  }
  return { result: refused ? 'finished, with some illegal moves' : 'finished, with legal moves only' };
}

const rows = [];
for (const id of ids) {
  rows.push({ id, ...(await survey(id)) });
  console.error(Object.values(rows.at(-1) ?? {}).join(': '));
}
const counts = countBy(rows, ({ result }) => result);
const others = groupBy(
  rows.filter(({ result }) => !result.endsWith('only')),
  ({ result, cause }) => cause ?? result,
);
console.table(counts);
console.log(
  JSON.stringify({ environments: rows.length, counts, others: mapValues(others, (some) => some.map(({ id }) => id)) }),
);
