import { escapeRegExp, groupBy, keyBy, pickBy } from 'es-toolkit';
import { z } from 'zod';
import { BUILT_IN_PLUGINS } from '../../config/plugins.js';
import { ruleSetsOf } from '../../labels/context.js';
import { agentAmong, namedApart } from '../../store/agent-names.js';
import { AMONG_GAMES } from '../../store/games.js';
import type { Row } from '../../store/tables.js';
import type { Workspace } from '../../store/workspace.js';
import { limitTo, type Page, pageOf, paging } from './paging.js';

const SNIPPET = { before: 24, after: 90 };
const name = z.string().max(200).optional();

export const gameSearch = paging.extend({
  agent: name,
  board: name,
  winner: name,
  source: name,
  batch: name,
  /** `good`, `bad`, `rejected`, `overruled` or a rule's name. */
  label: name,
  text: name,
});
type GameSearch = z.infer<typeof gameSearch>;

type Head = Pick<Row<'games'>, 'game_id' | 'board' | 'language' | 'source' | 'winner' | 'stored_at'>;

export interface GameLine extends Head {
  teams: { side: string; agents: string[] }[];
  /** The first turn that has the label and the text that were asked for. */
  turn: number | null;
  snippet: [before: string, match: string, after: string] | undefined;
}

export interface Facets {
  agents: string[];
  boards: string[];
  winners: string[];
  sources: string[];
  rules: string[];
}

export async function facetsOf(workspace: Workspace): Promise<Facets> {
  const distinct = (column: string, view: string): string =>
    `ARRAY(SELECT DISTINCT ${column} FROM ${view} ORDER BY 1) AS ${column}s`;
  const lists = [
    distinct('agent', namedApart('seats')),
    ...['board', 'source'].map((column) => distinct(column, 'games')),
    distinct('winner', "(SELECT unnest(string_split(winner, '+')) AS winner FROM games)"),
    distinct('rule_set', 'labelled_games'),
  ];
  const [row] = await workspace.query<Facets & { rule_sets: string[] }>(`SELECT ${lists.join(', ')}`);
  const { rule_sets, ...facets } = row as NonNullable<typeof row>;
  const rules = BUILT_IN_PLUGINS.flatMap((plugin) => Object.entries(ruleSetsOf(plugin))).flatMap(([name, set]) =>
    rule_sets.includes(name) ? set.rules : [],
  );
  return { ...facets, rules: [...new Set(rules.map(({ name }) => name))].sort() };
}

const allOf = (conditions: (string | undefined)[]): string => ['true', ...conditions].filter(Boolean).join(' AND ');

const LABELLED = new Map(Object.entries({ overruled: 'overrules', rejected: 'verdicts WHERE contradiction' }));

/** A move is stored as JSON, so a text is looked for as JSON writes it, and only inside its values. */
const patternsFor = (text = ''): Record<string, string> => ({
  in_move: `":"(?:[^"\\\\]|\\\\.)*${escapeRegExp(JSON.stringify(text).slice(1, -1))}`,
  in_text: escapeRegExp(text),
});

/** SQL for the turns that a search is about. With an agent, they are that agent's own. */
function wantedTurns({ label, text, agent }: GameSearch): string {
  const labelled = LABELLED.get(label ?? '') ?? "labels WHERE $label IN (rule, if(good, 'good', 'bad'))";
  return `SELECT game_id, min(turn) AS turn FROM turns
          ${label ? `SEMI JOIN (FROM ${labelled}) USING (game_id, turn)` : ''}
          ${agent ? `SEMI JOIN (FROM seats WHERE ${agentAmong('[$agent]')}) USING (game_id, seat)` : ''}
          ${text ? "WHERE regexp_matches(move, $in_move, 'i') OR regexp_matches(reasoning, $in_text, 'i') OR starts_with(game_id, $text)" : ''}
          GROUP BY game_id`;
}

export async function searchGames(workspace: Workspace, search: GameSearch): Promise<Page<GameLine>> {
  const { page: _page, ...filters } = search;
  const { agent, board, winner, source, batch, label, text } = filters;
  const conditions = allOf([
    agent && `game_id IN (SELECT game_id FROM seats WHERE ${agentAmong('[$agent]')})`,
    batch && 'game_id IN (SELECT game_id FROM batch_games WHERE batch_id = $batch)',
    board && 'board = $board',
    winner && "list_contains(string_split(winner, '+'), $winner)",
    source && 'source = $source',
  ]);
  const heads = await workspace.query<Head & { turn: number | null; total: number }>(
    `SELECT game_id, board, language, source, winner, stored_at, turn, count(*) OVER () AS total
     FROM games ${label || text ? `JOIN (${wantedTurns(search)}) USING (game_id)` : ', (SELECT NULL::INT AS turn)'}
     WHERE ${conditions} ORDER BY stored_at DESC, game_id ${limitTo(search)}`,
    { ...(pickBy(filters, Boolean) as Record<string, string>), ...patternsFor(text) },
  );
  const games = heads.map(({ game_id }) => game_id);
  const teams = workspace.query<{ game_id: string; side: string; agents: string[] }>(
    `SELECT game_id, side, list(DISTINCT agent ORDER BY agent) AS agents FROM seats WHERE ${AMONG_GAMES} GROUP BY ALL ORDER BY side`,
    { games },
  );
  const moves = text
    ? workspace.query<{ game_id: string; move: string; reasoning: string | null }>(
        `SELECT game_id, move, reasoning FROM turns WHERE ${AMONG_GAMES} AND list_contains($places, game_id || '/' || turn)`,
        { games, places: heads.map(({ game_id, turn }) => `${game_id}/${turn}`) },
      )
    : [];
  const [teamRows, moveRows] = await Promise.all([teams, moves]);
  const [teamsOf, moveOf] = [groupBy(teamRows, ({ game_id }) => game_id), keyBy(moveRows, ({ game_id }) => game_id)];
  const lines = heads.map(({ total: _total, ...head }) => ({
    ...head,
    teams: teamsOf[head.game_id] ?? [],
    snippet: text ? snippetOf(moveOf[head.game_id], text) : undefined,
  }));
  return pageOf(lines, heads[0]?.total ?? 0, search);
}

function snippetOf(turn: { move: string; reasoning: string | null } | undefined, text: string): GameLine['snippet'] {
  const fields = [...Object.values(JSON.parse(turn?.move ?? '{}')), turn?.reasoning];
  for (const field of fields.filter((value) => typeof value === 'string')) {
    const start = field.search(new RegExp(escapeRegExp(text), 'i'));
    const end = start + text.length;
    if (start < 0) continue;
    const before = start > SNIPPET.before ? `…${field.slice(start - SNIPPET.before, start)}` : field.slice(0, start);
    return [before, field.slice(start, end), field.slice(end, end + SNIPPET.after)];
  }
  return undefined;
}
