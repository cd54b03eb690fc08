import type { Sample } from '../agents/agent.js';
import type { BaseMove, Decision, Game, Match, Outcome } from '../games/game.js';
import { hasWon } from '../games/game.js';
import type { GameRecord } from '../store/games.js';
import type { Row } from '../store/tables.js';

/** How a move came about. */
export type TurnDetails = Omit<
  Row<'turns'>,
  'game_id' | 'turn' | 'seat' | 'phase' | 'day' | 'kind' | 'target' | 'move' | 'events_before' | 'fallback'
>;

export interface PlayedTurn<Move extends BaseMove = BaseMove> {
  decision: Decision;
  move: Move;
  /** How many events there had been when it was asked. */
  eventsBefore: number;
  details: TurnDetails;
  /** One for each attempt of a model that is being trained. */
  samples?: Sample[];
}

export type SeatedAgent = Pick<Row<'seats'>, 'agent' | 'agent_id'> & { person?: boolean };

type Provenance = Pick<Row<'games'>, 'game_id' | 'seed' | 'source' | 'origin'>;

/** The one record that every finished game becomes, played here or imported. */
export function recordOf<Options>(
  game: Game<unknown, Options>,
  options: Options,
  match: Match,
  turns: PlayedTurn[],
  agents: SeatedAgent[],
  provenance: Provenance,
): GameRecord {
  const { game_id } = provenance;
  const { winner, rewards, metrics = {} } = match.outcome as Outcome;
  return {
    game: {
      run_id: null,
      schedule_id: null,
      ...provenance,
      ...game.describe(options),
      game: game.name,
      winner,
      options: JSON.stringify(options),
      game_version: game.version,
      stored_at: new Date().toISOString(),
    },
    seats: match.seats.map((seat, index) => ({
      game_id,
      ...seat,
      person: false,
      ...(agents[index] as SeatedAgent),
      won: hasWon(seat.side, winner),
      reward: rewards[index] as number,
    })),
    turns: turns.map(({ decision: { seat, phase, day, kind }, move, eventsBefore, details }, index) => ({
      game_id,
      turn: index + 1,
      seat,
      phase,
      day,
      kind,
      target: move.target,
      move: JSON.stringify(move),
      events_before: eventsBefore,
      fallback: details.fallback_reason !== null,
      ...details,
    })),
    events: match.events.map((event, index) => ({
      game_id,
      event: index + 1,
      type: event.type,
      data: JSON.stringify(event),
    })),
    samples: turns.flatMap(({ decision: { seat }, samples = [] }, index) =>
      samples.map((sample, attempt) => ({ game_id, turn: index + 1, seat, attempt: attempt + 1, ...sample })),
    ),
    metrics: Object.entries(metrics).map(([metric, value]) => ({ game_id, metric, value })),
  };
}
