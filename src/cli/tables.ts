import { range, zip } from 'es-toolkit';
import stringWidth from 'string-width';
import type { Figures } from '../evaluation/tables.js';
import { printable } from './progress.js';

const NUMBER = /^([-+−$]?[\d.,]+%?|–|)$/;

type Cell = string | number;

/** A table with a row for each item. `columns` maps each heading to its cell. */
export function tableOf<Item>(items: Item[], columns: Record<string, (item: Item) => Cell>): string {
  const rows = items.map((item) => Object.values(columns).map((cell) => cell(item)));
  return table(Object.keys(columns), rows);
}

export const figuresText = (all: Figures[]): string =>
  all
    .map(({ title, about, head, rows }) =>
      [printable(title), table(head, rows), about && printable(about)].filter(Boolean).join('\n'),
    )
    .join('\n\n');

/** Aligned columns under their headings. Columns of numbers go to the right. */
export function table(headings: string[], rows: Cell[][]): string {
  const numeric = headings.map((_, column) => rows.every((row) => NUMBER.test(String(row[column]))));
  const lines = [headings, ...rows].flatMap((row) => zip(...row.map((cell) => printable(String(cell)).split('\n'))));
  const widths = lines.map((cells) => cells.map((cell = '') => stringWidth(cell)));
  const widest = range(headings.length).map((column) =>
    widths.reduce((most, line) => Math.max(most, line[column] ?? 0), 0),
  );
  const aligned = (cell: string, column: number, width: number): string => {
    if (!numeric[column] && column === headings.length - 1) return cell;
    const padding = ' '.repeat((widest[column] as number) - width);
    return numeric[column] ? padding + cell : cell + padding;
  };
  return lines
    .map((cells, line) =>
      cells
        .map((cell = '', column) => aligned(cell, column, widths[line]?.[column] as number))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}
