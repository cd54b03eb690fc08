import type { ReactNode } from 'react';
import type { Row } from '../store/tables.js';

export type Turn = Row<'turns'>;

export interface TableProps<Event> {
  /** `role` is given only for the seats whose role the viewer is told. */
  seats: { seat: number; role?: string; agent?: string }[];
  /** What the viewer has seen so far. */
  events: Event[];
  /** Moves that the viewer knows of, and no event has told yet. */
  moves: Pick<Turn, 'seat' | 'target'>[];
  /** The seat whose view this is. Undefined sees everything. */
  viewer: number | undefined;
  active: number | undefined;
  /** Of the turn being taken, if one is. */
  phase: string | undefined;
  onPick?(seat: number): void;
}

/** How one game looks. A game without a skin gets the plain one. */
export interface Skin<Event = { type: string }> {
  Table(props: TableProps<Event>): ReactNode;
  /** `before` are the events that the viewer had seen, and `language` is that of the players' own words. */
  Event(props: { event: Event; before: Event[]; language: string }): ReactNode;
  shows(event: Event, viewer: number | undefined): boolean;
  /** The seat whose move an event tells. */
  speakerOf(event: Event): number | undefined;
  /** The heading that a phase, or an event, stands under. */
  chapterOf(at: string | Event): string | undefined;
  /** A move that no event of its own tells. */
  tell(turn: Turn): string;
  /** Why a game ended, if a limit or a foul ended it. */
  explainEnd?(events: Event[]): string | undefined;
  roleName?(role: string): string;
  /** The same skin for the players of a table in another language than English. */
  translations?: Record<string, Skin<Event>>;
}
