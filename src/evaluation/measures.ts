import { type Game, hasWon } from '../games/game.js';
import type { Count } from '../lib/intervals.js';
import type { GameOutline, StoredTurn } from '../store/games.js';

/** What some seats of one side did in one game. */
export interface SidePlay {
  game: GameOutline;
  side: string;
  turns: StoredTurn[];
  metrics: Record<string, number>;
}

export const playOfSide = (game: GameOutline, side: string, metrics: SidePlay['metrics'] = {}): SidePlay => ({
  game,
  side,
  turns: game.turns.filter(({ seat }) => game.seats[seat - 1]?.side === side),
  metrics,
});

export interface Measure {
  metric: string;
  /** The sides on which it is counted. Without them, all. */
  sides?: string[];
  /** Whether it is a share of games, so that a game with no result could have counted anything from 0 to 1. */
  ofGames?: boolean;
  /** Without it, a change is never called a decline. */
  better?: 'higher' | 'lower';
  count(play: SidePlay): Count;
}

/** A side's score in a win rate. It is not the reward, to which a game may add penalties. */
export const scoreOf = (winner: string, side: string): number =>
  winner === 'draw' ? 0.5 : Number(hasWon(side, winner));

/** The same in SQL, for a row with a `winner` and a `side`. */
export const SCORE = "if(winner = 'draw', 0.5, list_contains(string_split(winner, '+'), side)::INT)::DOUBLE";

const wins = (metric: string, sides?: string[]): Measure => ({
  metric,
  sides,
  ofGames: true,
  better: 'higher',
  count: ({ game, side }) => [scoreOf(game.game.winner, side), 1],
});

const FALLBACKS: Measure = {
  metric: 'fallback_rate',
  better: 'lower',
  count: ({ turns }) => [turns.filter((turn) => turn.fallback).length, turns.length],
};

export interface MeasureHooks {
  /** What evaluations and `makto stats` report besides win rates. */
  measures?: Measure[];
}

export const behavioursOf = ({ measures = [] }: MeasureHooks = {}): Measure[] => [...measures, FALLBACKS];

const reportedRate = (metric: string): Measure => ({
  metric,
  ofGames: true,
  better: 'higher',
  count: ({ metrics }) => [metrics[metric] ?? 0, Number(metric in metrics)],
});

/** `reported` are the metrics that the games turned out to have. */
export const measuresOf = (
  plugin: MeasureHooks & { game: Game },
  sides: readonly string[],
  reported: string[],
): Measure[] => [
  wins('win_rate'),
  ...(sides.length > 1 ? sides.map((side) => wins(`win_rate_${side}`, [side])) : []),
  ...reported.filter((metric) => plugin.game.rates?.test(metric)).map(reportedRate),
  ...behavioursOf(plugin),
];
