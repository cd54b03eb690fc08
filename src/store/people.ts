import { AMONG_GAMES } from './games.js';
import type { Row } from './tables.js';
import type { Workspace } from './workspace.js';

/** In a choice of agents, everyone who is a person. */
export const PEOPLE = 'people';
/** In reports, the people taken as one agent. */
export const ALL_PEOPLE = 'all people';

/** SQL for "a person held this seat". Games from before format 3 know them only by the built-in name. */
export const IS_PERSON = "coalesce(person, agent = 'human')";

export const isPerson = ({ person, agent }: Pick<Row<'seats'>, 'person' | 'agent'>): boolean =>
  person ?? agent === 'human';

/** Those of some games in which a person sat. */
export const gamesWithPeople = (workspace: Workspace, games: string[]): Promise<string[]> =>
  workspace.values(`SELECT DISTINCT game_id FROM seats WHERE ${AMONG_GAMES} AND ${IS_PERSON}`, { games });

/** In the order in which they first played. */
export const peopleIn = (workspace: Workspace): Promise<string[]> =>
  workspace.values(
    `SELECT agent FROM seats JOIN games USING (game_id) WHERE ${IS_PERSON} GROUP BY agent ORDER BY min((stored_at, game_id, seat))`,
  );

/** `ann` is `Ann`, if she has played before. */
export const asKnown = (known: string[], typed: string): string =>
  known.find((name) => name.toLowerCase() === typed.toLowerCase()) ?? typed;

/** By name. They are numbers, which say nothing of a name, and stay the same as more people play. */
export type Pseudonyms = Map<string, string>;

export const pseudonymsIn = async (workspace: Workspace): Promise<Pseudonyms> =>
  new Map((await peopleIn(workspace)).map((name, index) => [name, `person-${index + 1}`]));

/** An agent's id is a digest of its name, so it goes too. */
export const underPseudonyms = (seats: Row<'seats'>[], pseudonyms: Pseudonyms): Row<'seats'>[] =>
  seats.map((seat) =>
    pseudonyms.has(seat.agent) ? { ...seat, agent: pseudonyms.get(seat.agent) as string, agent_id: null } : seat,
  );
