import type { BaseEvent } from '../games/game.js';
import { digest } from '../lib/digest.js';
import { withLock } from '../stage/context.js';
import { compact } from '../store/compaction.js';
import { AMONG_GAMES, turnId } from '../store/games.js';
import { readingAhead, rowsByGame, type Shard, shardsOf } from '../store/shards.js';
import type { Row } from '../store/tables.js';
import type { TurnChoice } from './chosen-turns.js';
import type { FactCheck, LabelContext } from './context.js';
import { GOOD_SPEECHES } from './speeches.js';

/** Fact-checks the good speeches that have no verdict yet. The check is fast, so equal speeches share no cache. */
export async function factCheckSpeeches(
  context: LabelContext,
  choice: TurnChoice,
  verifier: string,
  factCheck: FactCheck,
): Promise<void> {
  const { workspace, report, signal } = context;
  await withLock(context, verifier, async (scratch) => {
    const shards = await shardsOf(workspace, choice.games);
    let done = 0;
    for await (const verdicts of readingAhead(shards, (shard) => verdictsOn(shard, choice, verifier, factCheck))) {
      signal.throwIfAborted();
      report.progress('shards', ++done, shards.length);
      if (verdicts.length === 0) continue;
      const id = digest(verifier, verdicts.map(turnId));
      await workspace.publish('verdicts', id, { rows: { verdicts }, manifest: { verifier } }, scratch);
    }
  });
  await compact(workspace, 'verdicts');
}

async function verdictsOn(
  { games, store }: Shard,
  choice: TurnChoice,
  verifier: string,
  { events, check }: FactCheck,
): Promise<Row<'verdicts'>[]> {
  const [records, speeches] = await Promise.all([
    rowsByGame<{ event: number; data: BaseEvent }>(
      store,
      `SELECT game_id, event, data::JSON AS data FROM events WHERE list_contains($events, type) AND ${AMONG_GAMES}`,
      { games, events },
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
      return { game_id, turn, verifier, speech_key: '', tokens: null, dollars: null, ...check({ text, before }) };
    }),
  );
}
