import { digest } from '../digest.js';
import type { Event } from '../games/werewolf/events.js';
import { inTurn, type StageContext } from '../runs/context.js';
import { compact } from '../store/compaction.js';
import type { Draft } from '../store/draft.js';
import { AMONG_GAMES } from '../store/games.js';
import { type Lot, lotsOf, readingAhead, rowsByGame } from '../store/lots.js';
import type { Row } from '../store/tables.js';
import type { TurnChoice } from './chosen-turns.js';
import { checkFacts } from './fact-check.js';
import { GOOD_SPEECHES } from './speeches.js';

/** Fact-checks the good speeches that have not been. That is too quick to be worth sharing between equal speeches. */
export async function factCheckSpeeches(context: StageContext, choice: TurnChoice, verifier: string): Promise<void> {
  const { workspace, report, signal } = context;
  await inTurn(context, verifier, async (scratch) => {
    const lots = await lotsOf(workspace, choice.games);
    let done = 0;
    for await (const verdicts of readingAhead(lots, (lot) => verdictsOn(lot, choice, verifier))) {
      signal.throwIfAborted();
      report.progress('lots', ++done, lots.length);
      const build = async (draft: Draft): Promise<object> => {
        await draft.append('verdicts', verdicts);
        return { verifier };
      };
      const places = verdicts.map(({ game_id, turn }) => `${game_id}/${turn}`);
      if (places.length > 0) await workspace.ensure('verdicts', digest(verifier, places), build, scratch);
    }
  });
  await compact(workspace, 'verdicts');
}

async function verdictsOn({ games, store }: Lot, choice: TurnChoice, verifier: string): Promise<Row<'verdicts'>[]> {
  const [records, speeches] = await Promise.all([
    rowsByGame<{ event: number; data: Event }>(
      store,
      `SELECT game_id, event, data::JSON AS data FROM events WHERE type IN ('role', 'dawn', 'shot', 'ballot') AND ${AMONG_GAMES}`,
      { games },
      ({ event }) => event,
    ),
    rowsByGame<{ turn: number; events_before: number; text: string }>(
      store,
      `FROM (SELECT game_id, turn, events_before, coalesce(move ->> 'speech', '') AS text FROM ${GOOD_SPEECHES})
       ANTI JOIN (FROM verdicts WHERE verifier = $verifier) USING (game_id, turn)`,
      { ...choice, games, verifier },
      ({ turn }) => turn,
    ),
  ]);
  return games.flatMap((game_id) =>
    (speeches.get(game_id) ?? []).map(({ turn, events_before, text }) => {
      const before = (records.get(game_id) ?? []).filter(({ event }) => event <= events_before).map(({ data }) => data);
      return { game_id, turn, verifier, speech_key: '', ...checkFacts({ text, before }) };
    }),
  );
}
