import { builtInPlugin } from '../config/plugins.js';
import { type Stats, statsOf } from '../evaluation/stats.js';
import { behaviourFigures, peopleFigures, ratingFigures } from '../evaluation/tables.js';
import { count, counted, money } from '../lib/figures.js';
import { playerOf } from '../store/names.js';
import type { GameFilter } from '../store/selection.js';
import { Workspace } from '../store/workspace.js';
import { winRateTable } from './comparisons.js';
import { type Options, print } from './options.js';
import { figuresText, tableOf } from './tables.js';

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

function caveats({ failed, mostly_fallbacks, promotions, training }: Stats): string[] {
  const gaps = [
    failed > 0 && `${counted(failed, 'more game')} failed`,
    mostly_fallbacks > 0 && `${count(mostly_fallbacks)} had an agent whose moves were mostly fallbacks`,
  ].filter(Boolean);
  return [
    gaps.length > 0 &&
      `${gaps.join(', and ')}. Those have no result, and each win rate's and rating's interval allows for any.`,
    promotions > 0 && `${counted(promotions, 'game')} chose a champion, and are left out of win rates and ratings.`,
    training > 0 &&
      `${counted(training, 'game')} had a model that was still learning, and are left out of win rates, ratings and behaviour.`,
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
  ];
  const figures = [
    ...ratingFigures(stats.ratings),
    ...(stats.people ? peopleFigures(stats.people) : []),
    ...(stats.behaviour.length > 0 ? [behaviourFigures(stats.behaviour, `Behaviour${inFinished}`)] : []),
  ];
  return [
    [`${counted(stats.games, 'game')}: ${winners.join(', ') || 'none with a result'}`, ...caveats(stats)].join('\n'),
    ...sections.filter(([, rows]) => rows.length > 0).map(([title, , show]) => `${title}\n${show()}`),
    figuresText(figures),
    stats.usage.length > 0 && `Usage${inFinished}\n${usageTable(stats)}`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

const usageTable = ({ usage }: Stats): string =>
  tableOf(usage, {
    agent: (row) => row.agent,
    turns: (row) => count(row.turns),
    fallbacks: (row) => count(row.fallbacks),
    'prompt tokens': (row) => count(row.prompt_tokens),
    'completion tokens': (row) => count(row.completion_tokens),
    cost: (row) => money(row.dollars),
  });
