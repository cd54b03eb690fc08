import type { ReactNode } from 'react';
import { count } from '../../../lib/figures.js';
import { when } from '../../../skins/words.js';
import type { DatasetLine } from '../../data/datasets.js';
import { useApi } from '../api.js';
import { Card } from '../parts/card.js';
import { Empty } from '../parts/empty.js';
import { type Column, Grid } from '../parts/grid.js';
import { Heading } from '../parts/heading.js';
import { IdLink } from '../parts/links.js';
import { Loaded } from '../parts/loaded.js';

const COLUMNS: Column<DatasetLine>[] = [
  { name: 'Dataset', cell: ({ dataset }) => <IdLink id={dataset} href={`/datasets/${dataset}`} /> },
  { name: 'Rows', cell: ({ train_rows }) => count(train_rows), look: 'number' },
  { name: 'Held out', cell: ({ held_out_rows }) => count(held_out_rows), look: 'minor number' },
  { name: 'Rules', cell: ({ inputs }) => inputs.rules, look: 'minor' },
  { name: 'Trained', cell: ({ models }) => <code className="clipped">{models.join(', ')}</code>, look: 'minor wide' },
  { name: 'Made', cell: ({ made_at }) => when(made_at), look: 'minor' },
];

export function DatasetsView(): ReactNode {
  const answer = useApi<DatasetLine[]>('/datasets');
  return (
    <>
      <Heading title="Datasets" />
      <Loaded from={answer}>
        {(datasets) =>
          datasets.length === 0 ? (
            <Empty title="No datasets yet" command="makto dataset kto">
              Stored games become labelled, balanced rows.
            </Empty>
          ) : (
            <Card>
              <Grid rows={datasets} keyOf={({ dataset }) => dataset} columns={COLUMNS} />
            </Card>
          )
        }
      </Loaded>
    </>
  );
}
