import { pick } from 'es-toolkit';
import { wordsIn } from '../../agents/player-words.js';
import type { BaseEvent } from '../../games/game.js';
import type { Row } from '../../store/tables.js';
import type { Workspace } from '../../store/workspace.js';

/** All that is stored about one game. Nothing here knows which game it is. */
export interface Replay {
  game: Row<'games'>;
  seats: Row<'seats'>[];
  turns: Row<'turns'>[];
  events: BaseEvent[];
  labels: Row<'labels'>[];
  verdicts: Row<'verdicts'>[];
  overrules: Row<'overrules'>[];
  /** If a model learnt from this game online. */
  episodes: Row<'episodes'>[];
  metrics: Row<'game_metrics'>[];
}

export async function replayOf(workspace: Workspace, id: string): Promise<Replay | undefined> {
  const read = <Result>(select: string, order: string): Promise<Result[]> =>
    workspace.query(`${select} WHERE game_id = $id ORDER BY ${order}`, { id });
  const [[game], seats, turns, events, labels, verdicts, overrules, episodes, metrics] = await Promise.all([
    read<Row<'games'>>('FROM games', 'game_id'),
    read<Row<'seats'>>('FROM seats', 'seat'),
    read<Row<'turns'>>('SELECT * EXCLUDE (prompt) FROM turns', 'turn'),
    read<Row<'events'>>('FROM events', 'event'),
    read<Row<'labels'>>('FROM labels', "rule_set <> 'default', rule_set, variant, rule"),
    read<Row<'verdicts'>>('FROM verdicts', 'verifier'),
    read<Row<'overrules'>>('FROM overrules', 'turn'),
    read<Row<'episodes'>>('FROM episodes', 'model, side'),
    read<Row<'game_metrics'>>('FROM game_metrics', 'metric'),
  ]);
  return (
    game && {
      game,
      seats,
      turns,
      events: events.map(({ data }) => JSON.parse(data)),
      labels,
      verdicts,
      overrules,
      episodes,
      metrics,
    }
  );
}

/** What happened at the table, without the researcher's prompts, labels and notes. */
export function forGuests({ game, seats, turns, events }: Replay): Replay {
  const played = turns.map((turn) => pick(turn, ['turn', 'seat', 'phase', 'kind', 'target', 'move', 'events_before']));
  return {
    game,
    seats: seats.map((seat) => (seat.agent === 'human' ? { ...seat, agent: wordsIn(game.language).unnamed } : seat)),
    turns: played as Replay['turns'],
    events,
    labels: [],
    verdicts: [],
    overrules: [],
    episodes: [],
    metrics: [],
  };
}
