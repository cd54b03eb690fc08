import { InputError } from '../errors.js';
import { type Stats, statsOf } from '../evaluation/stats.js';
import { between, count, counted, money, percent } from '../figures.js';
import { AMONG_GAMES } from '../store/games.js';
import { type GameFilter, matchingGames } from '../store/selection.js';
import { Workspace } from '../store/workspace.js';
import { ratingsTable, winRateTable } from './comparisons.js';
import { type Options, print } from './options.js';
import { table } from './tables.js';

export async function showStats(filter: GameFilter, options: Options & { anchor?: string }): Promise<void> {
  const workspace = Workspace.open(options.workspace);
  const games = await matchingGames(workspace, filter);
  const kinds = await workspace.query<{ game: string }>(
    `SELECT DISTINCT game FROM games WHERE ${AMONG_GAMES} ORDER BY game`,
    { games },
  );
  if (kinds.length > 1)
    throw new InputError(
      `Win rates of different games do not add up: choose one of ${kinds.map(({ game }) => game).join(', ')} with --game`,
    );
  const stats = await statsOf(workspace, games, options.anchor);
  print(options, stats, () => (games.length > 0 ? describe(stats) : `${workspace.root} has no such games.`));
}

function describe(stats: Stats): string {
  const winners = Object.entries(stats.winners).map(([winner, games]) => `${winner} ${games}`);
  const pairings = stats.by_pairing.map((row) => ({ ...row, as: row.sides.length > 1 ? 'both' : row.sides.join() }));
  const sections: [title: string, rows: unknown[], show: () => string][] = [
    ['By agent, self-play aside', stats.by_agent, () => winRateTable(stats.by_agent)],
    ['By side', stats.by_side, () => winRateTable(stats.by_side, 'side')],
    ['By role', stats.by_role, () => winRateTable(stats.by_role, 'role')],
    ['By board, self-play aside', stats.by_board, () => winRateTable(stats.by_board, 'board')],
    ['Head to head, with the sides weighed equally', pairings, () => winRateTable(pairings, 'opponent', 'as')],
    ['Ratings, in Elo points', stats.ratings.agents, () => ratingsTable(stats.ratings)],
    ['Behaviour', stats.behaviour, () => behaviourTable(stats)],
    ['Usage', stats.usage, () => usageTable(stats)],
  ];
  return [
    `${counted(stats.games, 'game')}: ${winners.join(', ')}`,
    ...sections.filter(([, rows]) => rows.length > 0).map(([title, , show]) => `${title}\n${show()}`),
  ].join('\n\n');
}

const behaviourTable = ({ behaviour }: Stats): string =>
  table(
    ['agent', 'metric', 'chances', 'rate', '95% interval'],
    behaviour.map(({ agent, metric, chances, value, value_low, value_high }) => [
      agent,
      metric,
      chances,
      percent(value),
      between(value_low, value_high),
    ]),
  );

const usageTable = ({ usage }: Stats): string =>
  table(
    ['agent', 'turns', 'fallbacks', 'prompt tokens', 'completion tokens', 'cost'],
    usage.map((row) => [
      row.agent,
      count(row.turns),
      count(row.fallbacks),
      count(row.prompt_tokens),
      count(row.completion_tokens),
      money(row.dollars),
    ]),
  );
