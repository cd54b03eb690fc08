import { isEqual, pick } from 'es-toolkit';
import { type PlayedTurn, recordOf, type TurnDetails } from '../../../arena/record.js';
import { digest } from '../../../lib/digest.js';
import { InputError } from '../../../lib/errors.js';
import { validate } from '../../../lib/validate.js';
import type { GameRecord } from '../../../store/games.js';
import type { GameSource } from '../../../store/tables.js';
import { type Event, type Move, sameChoice } from '../game/events.js';
import { type WerewolfDecision, werewolf } from '../game/index.js';
import { type Options, type Recorded, ROLES, roleCounts, werewolfSettings } from '../game/options.js';
import { en } from '../game/wording/en.js';
import { PROVENANCE_FILE, type Provenance, playOf } from './provenance.js';

/** `where` names a file and an event in it. */
export interface RecordedMove {
  where: string;
  phase: string;
  seat: number;
  move: Move;
}

/** What a record says came of the moves: the event that matches `about` must have the fields in `states`. */
export interface Claim {
  where: string;
  about: { type: Event['type']; day?: number; pk?: boolean };
  states: Record<string, unknown>;
}

/** A game from elsewhere, in the engine's terms but not yet checked by it. */
export interface ForeignGame {
  source: GameSource;
  origin: string;
  /** For a game that makto exported. */
  provenance?: Provenance;
  options: Options;
  agents: string[];
  moves: RecordedMove[];
  claims: Claim[];
  /** Where the record ends, for the error when a move is missing. */
  end: string;
  /** Steps at which the format writes nothing for a pass. */
  silentPasses: string[];
  /** What the record knows of how a move was made. */
  details(decision: WerewolfDecision, move: Move | undefined): Partial<TurnDetails>;
}

export function optionsFor(recorded: Recorded, settings: Partial<Options>, where: string): Options {
  const counts = Object.fromEntries(
    ROLES.map((role) => [role, recorded.deal.filter((dealt) => dealt === role).length]),
  );
  const board = validate(roleCounts, counts, `${where}: the number of each role`);
  return { ...validate(werewolfSettings, { ...settings, board }, where), recorded };
}

const UNKNOWN_DETAILS: Omit<TurnDetails, 'messages'> = {
  prompt_source: 'rendered',
  calls: null,
  memory: null,
  stand_in: null,
  shed: 0,
  response: null,
  reasoning: null,
  fallback_reason: null,
  attempts: 1,
  rejected: [],
  model: null,
  prompt_tokens: null,
  completion_tokens: null,
  latency_ms: null,
  dollars: null,
};

/** Plays a record's moves through the engine, and refuses it at the first event that contradicts the rules. */
export function replayRecord(foreign: ForeignGame): GameRecord {
  const match = werewolf.start(foreign.options, 0);
  const unplayed = [...foreign.moves];
  const refuse = (where: string, problem: string): never => {
    // An earlier event that contradicts the rules is the likelier cause, so it is reported first.
    checkClaims(foreign.claims, match.events, false);
    throw new InputError(`${where}: ${problem}`);
  };

  const turnFor = (decision: WerewolfDecision): PlayedTurn<Move> => {
    const { phase, seat, ask } = decision;
    const index = unplayed.findIndex((recorded) => recorded.phase === phase && recorded.seat === seat);
    const [recorded] = index < 0 ? [] : unplayed.splice(index, 1);
    if (!recorded && !foreign.silentPasses.includes(ask.step)) {
      const where = unplayed[0]?.where ?? foreign.end;
      refuse(where, `the rules call for a move by seat ${seat} in ${phase}, and the record has none`);
    }
    if (recorded && !ask.choices.some((choice) => sameChoice(choice, recorded.move))) {
      const legal = ask.choices.map(en.choice).join(', ');
      const chosen = en.choice(recorded.move);
      refuse(recorded.where, `seat ${seat} chose ${chosen} in ${phase}, where the rules allow ${legal}`);
    }
    const rendered = decision.messages();
    const details = { ...UNKNOWN_DETAILS, messages: rendered, ...foreign.details(decision, recorded?.move) };
    // A log keeps only the last message. If that is the one that is rendered here, so were those before it.
    if (isEqual(details.messages.at(-1), rendered.at(-1))) details.messages = rendered;
    return { decision, move: recorded?.move ?? { target: null }, eventsBefore: match.events.length, details };
  };

  const turns: PlayedTurn<Move>[] = [];
  while (!match.outcome) {
    const played = match.pending.map(turnFor);
    match.apply(played.map(({ move }) => move));
    turns.push(...played);
  }
  const [extra] = unplayed;
  if (extra) refuse(extra.where, `the rules give seat ${extra.seat} no such move in ${extra.phase}`);
  checkClaims(foreign.claims, match.events, true);

  const { source, origin, options, provenance } = foreign;
  const moves = turns.map(({ decision: { phase, seat }, move }) => ({ phase, seat, move: JSON.stringify(move) }));
  const play = playOf({ seats: match.seats, turns: moves });
  if (provenance && provenance.play !== digest(...play))
    throw new InputError(
      `${origin}: the log is not of the game that ${PROVENANCE_FILE} describes. If you changed it, delete that file`,
    );
  const agents = foreign.agents.map((agent, index) => ({
    agent,
    agent_id: provenance?.agent_ids[index] ?? null,
    person: provenance?.people.includes(index + 1) ?? false,
  }));
  for (const [index, { details }] of turns.entries()) details.stand_in = provenance?.stand_ins[index + 1] ?? null;
  // The id is a digest of the moves, so a copy is recognised whatever its path or formatting.
  const named = provenance ?? { game_id: digest(source, options.language, ...play), source, seed: null };
  return recordOf(werewolf, options, match, turns, agents, { ...pick(named, ['game_id', 'source', 'seed']), origin });
}

function checkClaims(claims: Claim[], events: readonly Event[], over: boolean): void {
  const differing = (event: object, fields: object): [string, unknown] | undefined =>
    Object.entries(fields).find(([key, value]) => !isEqual(Reflect.get(event, key), value));
  for (const { where, about, states } of claims) {
    const event = events.find((candidate) => !differing(candidate, about));
    if (!event && over) throw new InputError(`${where}: by the rules, the game never comes to this`);
    const [key, stated] = (event && differing(event, states)) ?? [];
    if (event && key) {
      const actual = JSON.stringify(Reflect.get(event, key));
      throw new InputError(`${where}: the record has ${key} ${JSON.stringify(stated)}, but its moves give ${actual}`);
    }
  }
}
