// Finds a secret that reaches a seat outside its audience, by comparing what seats are shown in many games.

import { countBy, escapeRegExp, groupBy, range, sumBy, uniq } from 'es-toolkit';
import { type BaseEvent, type BaseMove, type Decision, eventsSeenBy, isSeenBy, type Match } from './game.js';

/** Chance would have to be this unlikely to explain what was seen. */
const COINCIDENCE = 1e-6;
const SHORTEST_TEXT = 3;

interface Secret {
  /** The event's type and field, as in `deal.card`. */
  field: string;
  /** Which of the hidden events of its type it is in. */
  place: number;
  value: string;
}

/** One seat at one decision. */
export interface Sighting {
  game: number;
  name: string;
  /** What the seat may know: its role, the events that it sees, and its own moves. */
  known: string;
  /** Its prompt, its schema and its briefing. */
  shown: string;
  secrets: Secret[];
}

export function sightingOf(game: number, match: Match, decision: Decision, ownMoves: BaseMove[]): Sighting {
  const { seat, phase } = decision;
  const seen = eventsSeenBy(match.events, seat);
  const hidden = match.events.filter((event) => !isSeenBy(event, seat));
  return {
    game,
    name: `seat ${seat} in phase ${phase}`,
    known: JSON.stringify([match.seats[seat - 1], seen, ownMoves]),
    shown: textsIn([decision.messages().map(({ content }) => content), decision.schema(), match.briefing(seat)]).join(
      '\n',
    ),
    secrets: Object.values(groupBy(hidden, ({ type }) => type)).flatMap((events) => events.flatMap(secretsIn)),
  };
}

const textsIn = (value: unknown): string[] =>
  typeof value === 'string' ? [value] : value && typeof value === 'object' ? Object.values(value).flatMap(textsIn) : [];

const secretsIn = ({ type, audience: _audience, ...fields }: BaseEvent, place: number): Secret[] =>
  Object.entries(fields).map(([key, value]) => ({
    field: `${type}.${key}`,
    place,
    value: typeof value === 'string' ? value : String(JSON.stringify(value)),
  }));

/** Describes the first leak that the sightings prove, if any. */
export function findLeak(sightings: Sighting[]): string | undefined {
  // A leak may be to one seat in one phase, or so faint at each that it shows only over all of them.
  const leak =
    [...Object.values(groupBy(sightings, ({ name }) => name)), sightings].flatMap(givenAway)[0] ?? quoted(sightings)[0];
  return (
    leak &&
    `${leak.name} can tell ${leak.field} from its prompt, schema or briefing, though it is not in that event's audience`
  );
}

type Leak = Pick<Sighting, 'name'> & Pick<Secret, 'field'>;

/**
 * Secrets with few values, in whatever words. Among games in which a seat may know the same, what it is shown should
 * sometimes be the same while the secret differs.
 */
function givenAway(sightings: Sighting[]): Leak[] {
  const alike = Object.values(groupBy(sightings, ({ name, known }) => name + known)).filter(({ length }) => length > 2);
  const keyOf = ({ field, place }: Secret): string => `${place} ${field}`;
  const keys = uniq(alike.flat().flatMap(({ secrets }) => secrets.map(keyOf)));
  const chanceOfAgreeing = (key: string, group: Sighting[]): number => {
    const valueIn = ({ secrets }: Sighting): string => secrets.find((secret) => keyOf(secret) === key)?.value ?? '';
    const counts = countBy(group, valueIn);
    let [chance, left] = [1, group.length];
    for (const [first, ...rest] of Object.values(groupBy(group, ({ shown }) => shown)).sort(
      (a, b) => b.length - a.length,
    )) {
      const value = valueIn(first as Sighting);
      if (rest.some((other) => valueIn(other) !== value)) return Number.NaN;
      // As if the group's values were dealt out at random.
      const held = counts[value] as number;
      for (const dealt of range(1, rest.length + 1)) chance *= (held - dealt) / (left - dealt);
      counts[value] = held - rest.length - 1;
      left -= rest.length + 1;
    }
    return chance;
  };
  return keys
    .filter((key) => sumBy(alike, (group) => Math.log(chanceOfAgreeing(key, group))) < Math.log(COINCIDENCE))
    .map((key) => ({
      name: sightings.find(({ secrets }) => secrets.some((secret) => keyOf(secret) === key))?.name as string,
      field: key.slice(key.indexOf(' ') + 1),
    }));
}

/** Secrets with many values, word for word. A seat should be shown its own game's no more often than another game's. */
function quoted(sightings: Sighting[]): Leak[] {
  const texts = sightings.flatMap((sighting) =>
    sighting.secrets.filter(({ value }) => value.length >= SHORTEST_TEXT).map((secret) => ({ sighting, ...secret })),
  );
  return Object.entries(groupBy(texts, ({ field }) => field)).flatMap(([field, found]) => {
    const [own, foreign] = [new Map<number, Sighting>(), new Set<number>()];
    for (const [index, { sighting, value }] of found.entries()) {
      const other = found[(index + (found.length >> 1)) % found.length]?.value as string;
      if (
        sighting.secrets.some((secret) => secret.value === other) ||
        [value, other].some((text) => mayKnow(sighting, text))
      )
        continue;
      const [showsOwn, showsOther] = [shows(sighting, value), shows(sighting, other)];
      if (showsOwn && !showsOther) own.set(sighting.game, own.get(sighting.game) ?? sighting);
      if (showsOther && !showsOwn) foreign.add(sighting.game);
    }
    const [first] = own.values();
    return first && 2 ** (4 * foreign.size - own.size) < COINCIDENCE ? [{ name: first.name, field }] : [];
  });
}

const mayKnow = ({ known }: Sighting, text: string): boolean => known.includes(JSON.stringify(text).slice(1, -1));

const shows = ({ shown }: Sighting, text: string): boolean =>
  shown.includes(text) && new RegExp(`(?<![A-Za-z\\d])${escapeRegExp(text)}(?![A-Za-z\\d])`).test(shown);
