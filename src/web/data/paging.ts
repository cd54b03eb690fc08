import { z } from 'zod';

const PAGE_SIZE = 30;

export const paging = z.object({ page: z.coerce.number().int().min(1).max(1e6).default(1) });
export type Paging = z.infer<typeof paging>;

export interface Page<Item> {
  items: Item[];
  /** Where this page starts, counted from 0. */
  start: number;
  size: number;
  total: number;
}

const startOf = ({ page }: Paging): number => (page - 1) * PAGE_SIZE;

export const limitTo = (paging: Paging): string => `LIMIT ${PAGE_SIZE} OFFSET ${startOf(paging)}`;

export const sliceOf = <Item>(all: Item[], paging: Paging): Item[] =>
  all.slice(startOf(paging), startOf(paging) + PAGE_SIZE);

export const pageOf = <Item>(items: Item[], total: number, paging: Paging): Page<Item> => ({
  items,
  start: startOf(paging),
  size: PAGE_SIZE,
  total,
});

/** A page past the end, as after a filter has changed, gives the last one. */
export async function paged<Query extends Paging, Item>(
  query: Query,
  read: (query: Query) => Page<Item> | Promise<Page<Item>>,
): Promise<Page<Item>> {
  const asked = await read(query);
  if (asked.items.length > 0 || query.page === 1) return asked;
  const first = await read({ ...query, page: 1 });
  return first.total > PAGE_SIZE ? read({ ...query, page: Math.ceil(first.total / PAGE_SIZE) }) : first;
}
