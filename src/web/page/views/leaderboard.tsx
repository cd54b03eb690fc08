import { groupBy } from 'es-toolkit';
import type { ReactNode } from 'react';
import { useSearch } from 'wouter';
import type { Generation } from '../../../evaluation/promotion.js';
import type { Ratings } from '../../../evaluation/ratings.js';
import { advantagesOf, NEVER_MET, peopleFigures, ratingCells, ratingGroups } from '../../../evaluation/tables.js';
import { between, counted, percent } from '../../../lib/figures.js';
import type { Leaderboard } from '../../data/leaderboard.js';
import { useApi } from '../api.js';
import { Interval } from '../parts/bars.js';
import { Card } from '../parts/card.js';
import { Chart, WHOLE_TICKS, Y_AXIS } from '../parts/chart.js';
import { Empty } from '../parts/empty.js';
import { FiguresCard } from '../parts/figures-card.js';
import { Filter, useFilter } from '../parts/filters.js';
import { GenerationsGrid } from '../parts/generations.js';
import { Grid } from '../parts/grid.js';
import { Heading } from '../parts/heading.js';
import { IdLink } from '../parts/links.js';
import { Loaded } from '../parts/loaded.js';

const MATRIX_AGENTS = 12;
const LEAGUES_SHOWN = 3;

function RatingsCard({ agents, about, title }: Pick<Ratings, 'agents'> & { title: string; about: string }): ReactNode {
  const range: [number, number] = [
    Math.min(0, ...agents.map((row) => row.rating_low)),
    Math.max(0, ...agents.map((row) => row.rating_high)),
  ];
  return (
    <Card title={title} about={about}>
      <Grid
        rows={agents}
        keyOf={({ agent }) => agent}
        columns={[
          {
            name: 'Agent',
            cell: ({ agent }) => <IdLink id={agent} href={`/games?${new URLSearchParams({ agent })}`} />,
          },
          { name: 'Games', cell: (row) => ratingCells(row)[1], look: 'minor number' },
          { name: 'Rating', cell: (row) => <strong>{ratingCells(row)[2]}</strong>, look: 'number' },
          { name: '95% interval', cell: (row) => ratingCells(row)[3], look: 'number' },
          {
            name: 'Against 0',
            cell: (row) => <Interval low={row.rating_low} value={row.rating} high={row.rating_high} range={range} />,
            look: 'minor wide',
          },
        ]}
      />
    </Card>
  );
}

const RatingsCards = ({ ratings, anchor }: { ratings: Ratings; anchor: string }): ReactNode =>
  ratingGroups(ratings).map((agents) => {
    const group = agents[0]?.group;
    const about =
      group === 1 ? [`Elo points from ${anchor || 'the mean agent'}.`, ...advantagesOf(ratings)].join(' ') : NEVER_MET;
    return (
      <RatingsCard
        key={group}
        title={group === 1 ? 'Ratings' : `Ratings: group ${group}`}
        about={about}
        agents={agents}
      />
    );
  });

function Pairing({ of }: { of: Leaderboard['by_pairing'][number] | undefined }): ReactNode {
  if (!of) return <td className="quiet">·</td>;
  const { win_rate, win_rate_low, win_rate_high, games, sides } = of;
  const decided = sides.length > 1 && (win_rate_low > 0.5 || win_rate_high < 0.5);
  const tint = `color-mix(in srgb, var(${win_rate > 0.5 ? '--cool' : '--warn'}) ${12 + 60 * Math.abs(win_rate - 0.5)}%, transparent)`;
  return (
    <td style={{ background: decided ? tint : 'var(--sunken)' }} title={counted(games, 'game')}>
      <strong>{percent(win_rate)}</strong>
      <small>{between(win_rate_low, win_rate_high)}</small>
      {sides.length === 1 && <small>as {sides}</small>}
    </td>
  );
}

function Matrix({ ratings, by_pairing: pairings }: Leaderboard): ReactNode {
  const agents = ratings.agents
    .map(({ agent }) => agent)
    .filter((name) => pairings.some(({ agent }) => agent === name))
    .slice(0, MATRIX_AGENTS);
  return (
    <Card
      title="Head to head"
      about="How often the row beat the column, with one agent on each side and the sides weighed equally. A cell is coloured when both sides were played and its 95% interval excludes 50%."
    >
      <div className="scroller">
        <table className="matrix">
          <thead>
            <tr>
              <td />
              {agents.map((agent, index) => (
                <th key={agent} title={agent}>
                  {index + 1}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {agents.map((row, index) => (
              <tr key={row}>
                <th>
                  {index + 1} <code>{row}</code>
                </th>
                {agents.map((column) => (
                  <Pairing
                    key={column}
                    of={pairings.find(({ agent, opponent }) => agent === row && opponent === column)}
                  />
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </Card>
  );
}

type LeagueProps = { run: string; generations: Generation[]; ratings: Ratings };

function League({ run, generations, ratings }: LeagueProps): ReactNode {
  const start = { generation: 0, candidate: generations[0]?.champion, promoted: true };
  // Ratings of different groups cannot share an axis.
  const { group } = ratings.agents.find(({ agent }) => agent === start.candidate) ?? {};
  const rated = [start, ...generations].flatMap(({ generation, candidate, promoted }) =>
    ratings.agents
      .filter((rating) => rating.agent === candidate && rating.group === (group ?? 1))
      .map((rating) => ({ ...rating, generation, promoted })),
  );
  const champions = rated.filter(({ promoted }) => promoted);
  const point = { x: 'generation', y: 'rating' };
  const colour = ({ promoted }: { promoted: boolean }): string => (promoted ? 'var(--accent)' : 'var(--quiet)');
  return (
    <Card
      title={
        <>
          Generations of <IdLink id={run} href={`/runs/${run}`} />
        </>
      }
    >
      <div className="charts">
        <Chart
          title="Rating of each model that has played outside promotions. The line joins the champions."
          draw={(plot) => ({
            x: { label: 'generation', ...WHOLE_TICKS, inset: 24 },
            y: Y_AXIS,
            color: { type: 'identity' },
            marks: [
              plot.line(champions, { ...point, stroke: 'var(--accent)' }),
              plot.ruleX(rated, {
                x: 'generation',
                y1: 'rating_low',
                y2: 'rating_high',
                stroke: colour,
                strokeWidth: 2,
              }),
              plot.dot(rated, { ...point, fill: colour, r: 4, channels: { agent: 'agent' }, tip: true }),
            ],
          })}
        />
      </div>
      <GenerationsGrid generations={generations} />
    </Card>
  );
}

export function LeaderboardView(): ReactNode {
  const answer = useApi<Leaderboard>(`/leaderboard?${useSearch()}`, { refreshInterval: 3000 });
  const [anchor] = useFilter('anchor');
  return (
    <>
      <Heading title="Leaderboard">
        {answer.data && answer.data.games.length > 1 && (
          <Filter
            name="game"
            any={answer.data.games[0] as string}
            options={answer.data.games.slice(1)}
            dependents={['board', 'anchor']}
          />
        )}
        <Filter name="board" any="All boards" options={answer.data?.boards} dependents={['anchor']} />
        <Filter name="anchor" any="From the mean" options={answer.data?.ratings.agents.map(({ agent }) => agent)} />
      </Heading>
      <Loaded from={answer}>
        {(board) =>
          board.ratings.agents.length === 0 ? (
            <Empty title="Nobody is rated yet" command="makto eval --tournament sensible flawed random">
              Ratings need games in which different agents met.
            </Empty>
          ) : (
            <>
              <RatingsCards ratings={board.ratings} anchor={anchor} />
              {board.by_pairing.length > 0 && <Matrix {...board} />}
              {board.people &&
                peopleFigures(board.people).map((figures) => <FiguresCard key={figures.title} {...figures} />)}
              {Object.entries(groupBy(board.generations, ({ run_id }) => run_id))
                .slice(-LEAGUES_SHOWN)
                .reverse()
                .map(([run, generations]) => (
                  <League key={run} run={run} generations={generations} ratings={board.ratings} />
                ))}
            </>
          )
        }
      </Loaded>
    </>
  );
}
