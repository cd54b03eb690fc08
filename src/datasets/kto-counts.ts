import { countBy, groupBy, memoize, sumBy } from 'es-toolkit';
import { DIMENSIONS, type Sortable } from './balance.js';
import type { Dataset, DatasetRow } from './dataset.js';
import type { Planned } from './kto-plan.js';

/** The training rows before and after resampling, along each dimension. */
export function countRows(games: Planned[], mixed: DatasetRow[]): Dataset['counts'] {
  const relabelled = memoize((sort: Sortable): Sortable => ({ ...sort, label: !sort.label }));
  const bySort = new Map<Sortable, { before: number; after: number }>();
  for (const { sorts, copies, labels } of games) {
    for (const [index, own] of sorts.entries()) {
      const sort = (labels?.[index] ?? own.label) === own.label ? own : relabelled(own);
      const { before = 0, after = 0 } = bySort.get(sort) ?? {};
      bySort.set(sort, { before: before + 1, after: after + (copies[index] as number) });
    }
  }
  const counts = Object.entries(DIMENSIONS).flatMap(([by, sortOf]) =>
    Object.entries(groupBy([...bySort], ([sort]) => sortOf(sort))).map(([value, like]) => ({
      by,
      value,
      before: sumBy(like, ([, { before }]) => before),
      after: sumBy(like, ([, { after }]) => after),
    })),
  );
  const own = Object.entries(countBy(mixed, ({ label }) => (label ? 'good' : 'bad')));
  return [
    ...counts,
    ...own.map(([value, count]) => ({ by: 'label of mixed-in rows', value, before: count, after: count })),
  ];
}
