// Results as people read them. The terminal and the page both show these, so they cannot disagree.

import { groupBy, uniq } from 'es-toolkit';
import { between, count, counted, percent, points, signed } from '../lib/figures.js';
import type { PeopleReport } from './people.js';
import type { Ratings } from './ratings.js';
import type { Report, TaskSummary } from './report.js';
import type { Behaviour } from './stats.js';
import type { Tournament } from './tournament.js';
import type { WinRate } from './win-rates.js';

export interface Figures {
  title: string;
  about?: string;
  head: string[];
  rows: (string | number)[][];
}

type Matchup = { opponent?: string | null; side?: string | null };

/** Follows the names of the two agents. It is empty if they played each other, on every side. */
export const termsOf = ({ opponent, side }: Matchup): string =>
  [side && `as the ${side}`, opponent && `each playing ${opponent}`].filter(Boolean).join(', ');

export const METRIC_HEADINGS = ['metric', 'candidate', '95% interval', 'baseline', 'difference', '95% interval'];

export const metricCells = (row: Report['metrics'][number]): (string | number)[] => [
  row.metric,
  percent(row.value),
  between(row.value_low, row.value_high),
  percent(row.baseline_value),
  row.value === null || row.baseline_value === null ? '–' : points(row.value - row.baseline_value),
  between(row.diff_low, row.diff_high, points),
  row.n,
];

export const ratingCells = (row: Ratings['agents'][number]): (string | number)[] => [
  row.agent,
  count(row.games),
  signed(row.rating),
  between(row.rating_low, row.rating_high, signed),
];

export const ratingGroups = ({ agents }: Ratings): Ratings['agents'][] =>
  Object.values(groupBy(agents, ({ group }) => group));

export const NEVER_MET =
  'These have met none of the agents above, even through others, so they are rated apart, from their own mean.';

export const advantagesOf = ({ advantages }: Ratings): string[] =>
  advantages.map(
    ({ board, side, rating, rating_low, rating_high }) =>
      `On ${board}, being the ${side} is worth ${signed(rating)} (${between(rating_low, rating_high, signed)}).`,
  );

export const ratingFigures = (ratings: Ratings, title = 'Ratings, in Elo points'): Figures[] =>
  ratingGroups(ratings).map((agents, index) => ({
    title: index > 0 ? `${title}: group ${index + 1}` : title,
    about: index > 0 ? NEVER_MET : advantagesOf(ratings).join(' '),
    head: ['agent', 'games', 'rating', '95% interval'],
    rows: agents.map(ratingCells),
  }));

export function tournamentFigures({ agents, matrix, averages, pairings, ratings }: Tournament): Figures[] {
  const once = pairings.filter(({ agent, opponent }) => agents.indexOf(agent) < agents.indexOf(opponent));
  const gaps = once.some(({ no_result }) => no_result > 0);
  return [
    {
      title: 'How often the row beat the column',
      head: ['agent', ...agents.map((_, index) => `${index + 1}.`), 'average'],
      rows: matrix.map((row, index) => [
        `${index + 1}. ${agents[index]}`,
        ...[...row, averages[index] as number].map((rate) => rate.toFixed(3)),
      ]),
    },
    {
      title: 'Pairings',
      head: ['agent', 'opponent', 'games', 'wins', 'draws', ...(gaps ? ['no result'] : []), 'win rate', '95% interval'],
      rows: once.map((row) => [
        ...[row.agent, row.opponent, row.games, row.wins, row.draws, ...(gaps ? [row.no_result] : [])],
        ...[percent(row.win_rate), between(row.win_rate_low, row.win_rate_high)],
      ]),
    },
    ...ratingFigures(ratings),
  ];
}

export function taskFigures(candidate: string, { per_task, no_result }: TaskSummary): Figures {
  const tasks = Object.entries(per_task);
  const passes = uniq(tasks.flatMap(([, figures]) => Object.keys(figures))).filter((key) => key.startsWith('pass_at_'));
  const gaps = no_result > 0;
  return {
    title: `${candidate}, by trajectory`,
    head: [
      'task',
      'instances',
      ...passes.map((key) => key.replace('_at_', '@')),
      'wins',
      'episodes',
      'truncated',
      ...(gaps ? ['no result'] : []),
    ],
    rows: tasks.map(([task, figures]) => [
      task,
      figures.num_tasks ?? 0,
      ...passes.map((key) => percent(figures[key] ?? null)),
      figures.avg_success_count?.toFixed(2) ?? '–',
      figures.avg_episodes?.toFixed(2) ?? '–',
      percent(figures.truncated ?? null),
      ...(gaps ? [figures.no_result ?? 0] : []),
    ]),
  };
}

export const behaviourFigures = (behaviour: Behaviour[], title = 'Behaviour'): Figures => ({
  title,
  head: ['agent', 'metric', 'chances', 'rate', '95% interval'],
  rows: behaviour.map((row) => [
    row.agent,
    row.metric,
    row.chances,
    percent(row.value),
    between(row.value_low, row.value_high),
  ]),
});

export function peopleFigures({
  games,
  by_seat,
  head_to_head,
  ratings,
  detection,
  stand_in_turns,
}: PeopleReport): Figures[] {
  const stoodIn = ` Stand-ins played ${counted(stand_in_turns, 'turn')}, and a seat counts as theirs if they played most of it.`;
  const outcomeCells = (row: WinRate) => [
    row.games,
    row.wins,
    row.draws,
    percent(row.win_rate),
    between(row.win_rate_low, row.win_rate_high),
  ];
  const figures = [
    {
      title: 'People against a model, head to head',
      about: 'How often a side of people beat a side of one model, with the sides weighed equally.',
      head: ['opponent', 'people as', 'games', 'wins', 'draws', 'win rate', '95% interval'],
      rows: head_to_head.map((row) => [row.opponent, row.sides.join(' and '), ...outcomeCells(row)]),
    },
    {
      title: 'People beside the models',
      about: `Each seat counts, in the ${counted(games, 'game')} with people.${stand_in_turns > 0 ? stoodIn : ''}`,
      head: ['player', 'seats', 'wins', 'draws', 'win rate', '95% interval'],
      rows: by_seat.map((row) => [row.agent, ...outcomeCells(row)]),
    },
    {
      title: 'Taken for a model',
      about:
        'For a model, this is its detection rate. Guessing is what people would score by naming as many seats at random.',
      head: ['player', 'guesses', 'rate', '95% interval', 'guessing'],
      rows: detection.map((row) => [
        row.agent,
        row.guesses,
        percent(row.value),
        between(row.value_low, row.value_high),
        percent(row.by_chance),
      ]),
    },
    ...ratingFigures(ratings, 'Ratings in those games, with all people as one'),
  ];
  return figures.filter(({ rows }) => rows.length > 0);
}

export const studyFigures = (study: { people?: PeopleReport; ratings: Ratings; behaviour: Behaviour[] }): Figures[] => [
  ...(study.people ? peopleFigures(study.people) : []),
  ...ratingFigures(study.ratings, 'Ratings of each player'),
  behaviourFigures(study.behaviour),
];
