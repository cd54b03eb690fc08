import { memoize, partition, range, uniqBy } from 'es-toolkit';
import { CHOSEN_TURNS, type TurnChoice } from '../labels/chosen-turns.js';
import type { Overrule } from '../labels/overrules.js';
import { NO_VERIFIER, OUTCOME } from '../labels/verdict.js';
import { AMONG_GAMES, readShard, turnId } from '../store/games.js';
import { readingAhead, rowsByGame, type Shard } from '../store/shards.js';
import type { RowTraits } from './balance.js';
import type { DatasetContext, DatasetHooks } from './settings.js';

/** The turns that may become rows. There can be millions, so they are columns, in which each game has a span. */
export interface Candidates {
  spans: Map<string, [start: number, end: number]>;
  turns: Uint32Array;
  /** Indices into `distinct`. */
  traitIds: Uint32Array;
  distinct: RowTraits[];
}

/** The candidates of a game that are good, and that no rule calls bad. */
export function goodTurnsIn({ spans, turns, traitIds, distinct }: Candidates, game_id: string) {
  const found = range(...(spans.get(game_id) ?? [0, 0])).map((row) => ({
    ...(distinct[traitIds[row] as number] as RowTraits),
    turn: turns[row] as number,
  }));
  const bad = new Set(found.filter(({ label }) => !label).map(({ turn }) => turn));
  return found.filter(({ turn }) => !bad.has(turn)).map(({ turn, kind, role }) => ({ game_id, turn, kind, role }));
}

type Found = RowTraits & { turn: number; unfit: string | null };

const FOUND = `
  SELECT game_id, turn, kind, role, day, phase,
         good AND kind = 'speech' AND ${OUTCOME} = 'rejected' AS rejected, good AND NOT rejected AS label,
         CASE WHEN fallback THEN 'fallback moves'
              WHEN game_id || '/' || turn IN (SELECT unnest($hindsight)) THEN 'votes whose notes have hindsight'
              WHEN NOT answered THEN 'turns with no recorded answer'
              WHEN good AND kind = 'speech' AND contradiction IS NULL AND $verifier <> '${NO_VERIFIER}' THEN 'unverified speeches' END AS unfit
  FROM (SELECT game_id, turn, kind, role, day, phase, good, fallback, response IS NOT NULL AS answered FROM ${CHOSEN_TURNS})
  LEFT JOIN (FROM verdicts WHERE verifier = $verifier) USING (game_id, turn)
  WHERE game_id || '/' || turn NOT IN (SELECT unnest($overruled))
  UNION ALL
  SELECT game_id, turn, kind, role, day, phase, false, list_contains($good, place), if(list_contains($omitted, place), 'rows overruled', NULL)
  FROM (SELECT *, game_id || '/' || turn AS place FROM turns WHERE ${AMONG_GAMES}) JOIN seats USING (game_id, seat)
  WHERE place IN (SELECT unnest($overruled))`;

/** KTO trains on the stored answer as it is, so turns whose answers use hindsight are left out. */
async function hindsightTurns({ games, store }: Shard, { turnsWithHindsight }: DatasetHooks): Promise<string[]> {
  const human = await store.values(`SELECT game_id FROM games WHERE source = 'expert' AND ${AMONG_GAMES}`, { games });
  if (human.length === 0 || !turnsWithHindsight) return [];
  return (await readShard({ games: human, store })).flatMap(turnsWithHindsight).map(turnId);
}

/** The labelled turns that are fit to train on; and how many were not, by reason. */
export async function readCandidates(
  { config, signal }: DatasetContext,
  shards: Shard[],
  { overrules, ...choice }: TurnChoice & { verifier: string; overrules: Overrule[] },
): Promise<{ candidates: Candidates; left_out: Record<string, number> }> {
  const labelled = (wanted: Overrule['label']) => overrules.filter(({ label }) => label === wanted).map(turnId);
  const parameters = {
    ...choice,
    reject_on: config.verification.reject_on,
    overruled: overrules.map(turnId),
    good: labelled('good'),
    omitted: labelled('omit'),
  };
  const distinct: RowTraits[] = [];
  const traitIdOf = memoize(
    ({ label, kind, role, day, phase, rejected }: Found) =>
      distinct.push({ label, kind, role, day, phase, rejected }) - 1,
    {
      getCacheKey: ({ label, kind, role, day, phase, rejected }) =>
        `${label} ${kind} ${role} ${day} ${phase} ${rejected}`,
    },
  );
  const keyOf = ({ turn, label }: Found): number => 2 * turn + Number(label);
  const read = async (shard: Shard) => {
    const given = { ...parameters, games: shard.games, hindsight: await hindsightTurns(shard, config.plugin) };
    return rowsByGame<Found>(shard.store, FOUND, given, (row) => 2 * keyOf(row) + Number(row.rejected));
  };
  const spans: Candidates['spans'] = new Map();
  const [turns, traitIds]: [number[], number[]] = [[], []];
  const left_out: Record<string, number> = {};
  for await (const shard of readingAhead(shards, read)) {
    signal.throwIfAborted();
    for (const [game_id, found] of shard) {
      // A speech that one rule calls bad, and that was good by another until it was rejected, is one row.
      const [fit, unfit] = partition(uniqBy(found, keyOf), (row) => row.unfit === null);
      for (const row of unfit) left_out[row.unfit as string] = (left_out[row.unfit as string] ?? 0) + 1;
      if (fit.length > 0) spans.set(game_id, [turns.length, turns.length + fit.length]);
      for (const row of fit) {
        turns.push(row.turn);
        traitIds.push(traitIdOf(row));
      }
    }
  }
  const candidates = { spans, turns: new Uint32Array(turns), traitIds: new Uint32Array(traitIds), distinct };
  return { candidates, left_out };
}
