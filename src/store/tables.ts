import type { Message, Seat, TurnKind } from '../games/game.js';
import { readParquet } from './duckdb.js';

/** A DuckDB type and the JavaScript value that it holds. */
interface Column<Value> {
  sql: string;
  value?: Value;
}

const column = <Value>(sql: string): Column<Value> => ({ sql });
const orNull = <Value>({ sql }: Column<Value>): Column<Value | null> => ({ sql });
const oneOf = <Value extends string>(): Column<Value> => column('VARCHAR');
const text = column<string>('VARCHAR');
const integer = column<number>('INTEGER');
const real = column<number>('DOUBLE');
const flag = column<boolean>('BOOLEAN');
const time = column<string>('TIMESTAMP');
const messages = column<Message[]>('STRUCT(role VARCHAR, content VARCHAR)[]');

const tokens = column<number[]>('INTEGER[]');

/** The run that first stored a game, and the schedule that fired that run. */
const madeBy = { run_id: orNull(text), schedule_id: orNull(text) };
/** Of the model calls behind a row. */
const cost = { tokens: orNull(real), dollars: orNull(real) };

export type GameSource =
  'expert' | 'original' | 'demonstration' | 'battle' | 'rollout' | 'validation' | 'promotion' | 'evaluation' | 'study';

/** Every stored table, with declared types: inference would let empty lists and nulls differ between files. */
export const TABLES = {
  games: {
    game_id: text,
    game: text,
    board: text,
    language: text,
    wording: text,
    seed: orNull(column<number>('BIGINT')),
    source: oneOf<GameSource>(),
    origin: orNull(text),
    winner: text,
    options: text,
    game_version: integer,
    stored_at: time,
    ...madeBy,
  },
  seats: {
    game_id: text,
    seat: integer,
    role: text,
    side: text,
    agent: text,
    won: flag,
    reward: real,
    agent_id: orNull(text),
    person: orNull(flag),
  },
  failed_games: {
    game_id: text,
    game: text,
    board: text,
    language: text,
    wording: text,
    seed: column<number>('BIGINT'),
    source: oneOf<GameSource>(),
    options: text,
    game_version: integer,
    stored_at: time,
    lineup: column<(Seat & { agent: string; agent_id: string | null })[]>(
      'STRUCT(seat INTEGER, role VARCHAR, side VARCHAR, agent VARCHAR, agent_id VARCHAR)[]',
    ),
    cause: text,
    batch_id: orNull(text),
    ...madeBy,
  },
  turns: {
    game_id: text,
    turn: integer,
    seat: integer,
    phase: text,
    day: integer,
    kind: oneOf<TurnKind>(),
    target: orNull(integer),
    move: text,
    events_before: integer,
    messages,
    prompt_source: oneOf<'sent' | 'recorded' | 'rendered'>(),
    shed: integer,
    response: orNull(text),
    reasoning: orNull(text),
    fallback: flag,
    fallback_reason: orNull(oneOf<'unusable' | 'filtered' | 'refused' | 'truncated'>()),
    attempts: integer,
    rejected: column<{ response: string; problem: string }[]>('STRUCT(response VARCHAR, problem VARCHAR)[]'),
    model: orNull(text),
    prompt_tokens: orNull(integer),
    completion_tokens: orNull(integer),
    latency_ms: orNull(integer),
    dollars: orNull(real),
    /** For an agent in code: every model call of the turn, and the JSON that it then remembered. */
    calls: orNull(
      column<{ messages: Message[]; response: string }[]>(`STRUCT(messages ${messages.sql}, response VARCHAR)[]`),
    ),
    memory: orNull(text),
    /** The agent that played this turn for a person who did not. */
    stand_in: orNull(text),
  },
  events: { game_id: text, event: integer, type: text, data: text },
  samples: {
    game_id: text,
    turn: integer,
    seat: integer,
    attempt: integer,
    /** The policy version that played. */
    weights: integer,
    prompt_ids: tokens,
    completion_ids: tokens,
    logprobs: column<number[]>('FLOAT[]'),
    schema: orNull(text),
    cut_short: flag,
  },
  /** Whether the person in `seat` took the seat `about` for a model. */
  guesses: { game_id: text, seat: integer, about: integer, said_model: flag },
  game_metrics: { game_id: text, metric: text, value: real },
  episodes: {
    model: text,
    update: integer,
    task_id: text,
    game_id: text,
    side: text,
    /** The policy version that played. */
    weights: integer,
    reward: real,
    advantage: real,
    trained: flag,
  },
  updates: { model: text, update: integer, metric: text, value: real },
  batch_games: { batch_id: text, game_id: text },
  labels: {
    game_id: text,
    turn: integer,
    seat: integer,
    phase: text,
    rule_set: text,
    rule_set_version: integer,
    variant: text,
    rule: text,
    good: flag,
    reason: text,
  },
  labelled_games: { game_id: text, rule_set: text, rule_set_version: integer, variant: text },
  overrules: {
    game_id: text,
    turn: integer,
    label: orNull(oneOf<'good' | 'bad' | 'omit'>()),
    note: text,
    overruled_at: time,
  },
  forks: {
    fork_id: text,
    game_id: text,
    turn: integer,
    answer: integer,
    response: orNull(text),
    rewards: column<number[]>('DOUBLE[]'),
    /** Whether the answer was given to another prompt than the turn's, as that of an agent in code may be. */
    other_prompt: orNull(flag),
    ...cost,
  },
  verdicts: {
    game_id: text,
    turn: integer,
    verifier: text,
    speech_key: text,
    contradiction: orNull(flag),
    rash_certainty: orNull(flag),
    poor_reasoning: orNull(flag),
    explanation: text,
    ...cost,
  },
  dataset_rows: {
    dataset_id: text,
    row_id: text,
    split: oneOf<'train' | 'held_out'>(),
    group_id: text,
    game_id: orNull(text),
    turn: orNull(integer),
    kind: text,
    role: orNull(text),
    day: orNull(integer),
    prompt: messages,
    completion: text,
    label: orNull(flag),
    copies: integer,
    /** In a pair for DPO: the answer that is worse than `completion`. */
    rejected: orNull(text),
  },
  evaluations: {
    run_id: text,
    candidate: text,
    baseline: text,
    metric: text,
    value: orNull(real),
    value_low: orNull(real),
    value_high: orNull(real),
    baseline_value: orNull(real),
    diff_low: orNull(real),
    diff_high: orNull(real),
    n: integer,
    batch_id: text,
    position: integer,
    /** Which way the metric improves, where that is known. */
    better: orNull(oneOf<'higher' | 'lower'>()),
    /** Whom both agents played, if not each other, and the one side that they held, if only one. */
    opponent: orNull(text),
    side: orNull(text),
    evaluated_at: time,
  },
  deal_scores: {
    batch_id: text,
    candidate: text,
    metric: text,
    /** The deal's, as in `games`. */
    seed: column<number>('BIGINT'),
    hits: real,
    chances: real,
  },
  sources: {
    /** An `agent_id`, a rule set's `NAME@VARIANT`, a verifier, or the id of a batch, a dataset or a model. */
    owner: text,
    setting: text,
    file: orNull(text),
    digest: text,
    content: text,
  },
  offline_answers: {
    game_id: text,
    turn: integer,
    agent: text,
    test_id: text,
    vote: orNull(integer),
    vote_response: orNull(text),
    wolves: orNull(column<number[]>('INTEGER[]')),
    roles_response: orNull(text),
    fallback: flag,
  },
  generations: {
    run_id: text,
    generation: integer,
    champion: text,
    candidate: text,
    promoted: flag,
    pairs: integer,
    win_rate: real,
    win_rate_low: real,
    win_rate_high: real,
    battle_batch_id: text,
    dataset_id: text,
    test_batch_id: text,
    decided_at: time,
  },
} satisfies Record<string, Record<string, Column<unknown>>>;

export type TableName = keyof typeof TABLES;
export type Row<Table extends TableName> = {
  [Name in keyof (typeof TABLES)[Table]]: (typeof TABLES)[Table][Name] extends Column<infer Value> ? Value : never;
};

/** A part is a folder in a collection. It holds one file for each of the collection's tables. */
export const COLLECTIONS = {
  games: ['games', 'seats', 'turns', 'events', 'samples', 'game_metrics'],
  failed_games: ['failed_games'],
  guesses: ['guesses'],
  episodes: ['episodes'],
  updates: ['updates'],
  batches: ['batch_games'],
  labels: ['labels', 'labelled_games'],
  overrules: ['overrules'],
  forks: ['forks'],
  verdicts: ['verdicts'],
  datasets: ['dataset_rows'],
  models: [],
  freed_models: [],
  evaluations: ['evaluations'],
  deal_scores: ['deal_scores'],
  offline_answers: ['offline_answers'],
  generations: ['generations'],
  sources: ['sources'],
} satisfies Record<string, TableName[]>;
export type Collection = keyof typeof COLLECTIONS;

export const columnsOf = (table: TableName): [name: string, type: string][] =>
  Object.entries<Column<unknown>>(TABLES[table]).map(([name, { sql }]) => [name, sql]);

/** Tables whose older files lack a column. */
const WITH_ADDED_COLUMNS: TableName[] = [
  'games',
  'failed_games',
  'seats',
  'turns',
  'forks',
  'verdicts',
  'dataset_rows',
  'evaluations',
];

/** SQL for the rows of a table in some of its files. */
export const readTable = (table: TableName, files: string[]): string =>
  readParquet(files, WITH_ADDED_COLUMNS.includes(table) ? columnsOf(table) : []);
