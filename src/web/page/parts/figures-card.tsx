import type { ReactNode } from 'react';
import type { Figures } from '../../../evaluation/tables.js';
import { Card } from './card.js';
import { Grid } from './grid.js';

const lookOf = (column: string) => (['wins', 'draws', 'guesses'].includes(column) ? 'minor number' : 'number');

/** A table that the terminal prints too. */
export const FiguresCard = ({ title, about, head, rows }: Figures): ReactNode => (
  <Card title={title} about={about}>
    <Grid<Figures['rows'][number]>
      rows={rows}
      keyOf={(cells) => cells.join()}
      columns={head.map((name, index) => ({
        name,
        cell: (cells) => cells[index],
        look: rows.every((cells) => /^[-+−–\d]/.test(String(cells[index]))) && index > 0 ? lookOf(name) : undefined,
      }))}
    />
  </Card>
);
