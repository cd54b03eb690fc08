import { builtInPlugin } from '../config/plugins.js';
import { type Stats, statsOf } from '../evaluation/stats.js';
import { between, count, counted, money, percent } from '../lib/figures.js';
import { playerOf } from '../store/names.js';
import type { GameFilter } from '../store/selection.js';
import { Workspace } from '../store/workspace.js';
import { ratingsTable, winRateTable } from './comparisons.js';
import { type Options, print } from './options.js';
import { tableOf } from './tables.js';

export async function showStats(filter: GameFilter, options: Options & { anchor?: string }): Promise<void> {
  const workspace = Workspace.open(options.workspace);
  const stats = await statsOf(
    workspace,
    builtInPlugin,
    filter,
    options.anchor && (await playerOf(workspace, options.anchor)),
  );
  print(options, stats, () =>
    stats.games + stats.failed > 0 ? describe(stats) : `${workspace.root} has no such games.`,
  );
}

function caveats({ failed, mostly_fallbacks, promotions }: Stats): string[] {
  const gaps = [
    failed > 0 && `${counted(failed, 'more game')} failed`,
    mostly_fallbacks > 0 && `${count(mostly_fallbacks)} had an agent whose moves were mostly fallbacks`,
  ].filter(Boolean);
  return [
    gaps.length > 0 &&
      `${gaps.join(', and ')}. Those have no result, and each win rate's and rating's interval allows for any.`,
    promotions > 0 && `${counted(promotions, 'game')} chose a champion, and are left out of win rates and ratings.`,
  ].filter((line) => line !== false);
}

function describe(stats: Stats): string {
  const winners = Object.entries(stats.winners).map(([winner, games]) => `${winner} ${games}`);
  const pairings = stats.by_pairing.map((row) => ({ ...row, as: row.sides.length > 1 ? 'both' : row.sides.join() }));
  const inFinished = stats.failed > 0 ? ', in the games that finished' : '';
  const sections: [title: string, rows: unknown[], show: () => string][] = [
    ['By agent, self-play aside', stats.by_agent, () => winRateTable(stats.by_agent)],
    ['By side', stats.by_side, () => winRateTable(stats.by_side, 'side')],
    ['By role', stats.by_role, () => winRateTable(stats.by_role, 'role')],
    ['By board, self-play aside', stats.by_board, () => winRateTable(stats.by_board, 'board')],
    ['Head to head, with the sides weighed equally', pairings, () => winRateTable(pairings, 'opponent', 'as')],
    ['Ratings, in Elo points', stats.ratings.agents, () => ratingsTable(stats.ratings)],
    [`Behaviour${inFinished}`, stats.behaviour, () => behaviourTable(stats)],
    [`Usage${inFinished}`, stats.usage, () => usageTable(stats)],
  ];
  return [
    [`${counted(stats.games, 'game')}: ${winners.join(', ') || 'none with a result'}`, ...caveats(stats)].join('\n'),
    ...sections.filter(([, rows]) => rows.length > 0).map(([title, , show]) => `${title}\n${show()}`),
  ].join('\n\n');
}

const behaviourTable = ({ behaviour }: Stats): string =>
  tableOf(behaviour, {
    agent: (row) => row.agent,
    metric: (row) => row.metric,
    chances: (row) => row.chances,
    rate: (row) => percent(row.value),
    '95% interval': (row) => between(row.value_low, row.value_high),
  });

const usageTable = ({ usage }: Stats): string =>
  tableOf(usage, {
    agent: (row) => row.agent,
    turns: (row) => count(row.turns),
    fallbacks: (row) => count(row.fallbacks),
    'prompt tokens': (row) => count(row.prompt_tokens),
    'completion tokens': (row) => count(row.completion_tokens),
    cost: (row) => money(row.dollars),
  });
