import type { ReactNode } from 'react';
import { useSearch } from 'wouter';
import { count } from '../../../lib/figures.js';
import { costText } from '../../../runs/wording.js';
import { when } from '../../../skins/words.js';
import type { Page } from '../../data/paging.js';
import type { RunLine } from '../../data/runs.js';
import { useApi } from '../api.js';
import { Bar } from '../parts/bars.js';
import { Card } from '../parts/card.js';
import { Empty } from '../parts/empty.js';
import { Pager } from '../parts/filters.js';
import { type Column, Grid } from '../parts/grid.js';
import { Heading } from '../parts/heading.js';
import { IdLink } from '../parts/links.js';
import { Loaded } from '../parts/loaded.js';
import { Status } from '../parts/status.js';
import { stageName } from './run-stages.js';

export function News({ stage, error, headline }: Pick<RunLine, 'stage' | 'error'> & { headline?: string }): ReactNode {
  if (!stage) return <span className={`clipped ${error ? 'quiet' : ''}`}>{error ?? headline}</span>;
  const { name, progress } = stage;
  return (
    <span className="inline">
      {stageName(name)} {progress && <Bar share={progress.done / progress.total} />}
    </span>
  );
}

const COLUMNS: Column<RunLine>[] = [
  {
    name: 'Run',
    cell: ({ run_id, name, config_name, headline }) => (
      <>
        <IdLink id={name ?? run_id} href={`/runs/${run_id}`} />
        <span className="narrow-only quiet wraps">{[config_name, headline].filter(Boolean).join(' · ')}</span>
      </>
    ),
  },
  { name: 'Config', cell: ({ config_name }) => config_name, look: 'minor' },
  { name: 'Status', cell: ({ status }) => <Status of={status} /> },
  { name: 'Result', cell: News, look: 'minor wide' },
  { name: 'Started', cell: ({ started_at }) => when(started_at), look: 'minor' },
  { name: 'Calls', cell: ({ spent }) => count(spent.calls), look: 'minor number' },
  { name: 'Cost', cell: ({ spent }) => costText(spent), look: 'minor number' },
];

export function RunsView(): ReactNode {
  const runs = useApi<Page<RunLine>>(`/runs?${useSearch()}`, { refreshInterval: 2000 });
  return (
    <>
      <Heading title="Runs" />
      <Loaded from={runs}>
        {(page) =>
          page.total === 0 ? (
            <Empty title="No runs yet" command="makto run quickstart">
              Start one, and it appears here with its progress.
            </Empty>
          ) : (
            <Card>
              <Grid rows={page.items} keyOf={({ run_id }) => run_id} columns={COLUMNS} />
              <Pager of={page} stale={runs.isLoading} />
            </Card>
          )
        }
      </Loaded>
    </>
  );
}
