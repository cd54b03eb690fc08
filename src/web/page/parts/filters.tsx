// Filters live in the URL, so every search can be linked to and survives a reload.
import { ChevronLeft, ChevronRight } from 'lucide-react';
import type { ReactNode } from 'react';
import { useSearchParams } from 'wouter';
import { count } from '../../../lib/figures.js';
import type { Page } from '../../data/paging.js';

/** `dependents` are filters whose choices this one decides, and which are cleared when it changes. */
export function useFilter(name: string, dependents: string[] = []): [value: string, set: (value: string) => void] {
  const [parameters, setParameters] = useSearchParams();
  const set = (value: string): void => {
    const next = new URLSearchParams(location.search);
    for (const stale of ['page', ...dependents]) next.delete(stale);
    if (value) next.set(name, value);
    else next.delete(name);
    setParameters(next, { replace: name !== 'page' });
  };
  return [parameters.get(name) ?? '', set];
}

type FilterProps = { name: string; any: string; options?: string[]; dependents?: string[] };

export function Filter({ name, any, options = [], dependents }: FilterProps): ReactNode {
  const [value, set] = useFilter(name, dependents);
  return (
    <select aria-label={name} className={value && 'chosen'} value={value} onChange={({ target }) => set(target.value)}>
      <option value="">{any}</option>
      {[...new Set([...options, value])].filter(Boolean).map((option) => (
        <option key={option}>{option}</option>
      ))}
    </select>
  );
}

/** While a list is `stale`, it is still that of the last filters, and its page means nothing under the new ones. */
export function Pager({ of: { start, size, total, items }, stale }: { of: Page<unknown>; stale: boolean }): ReactNode {
  const [, setPage] = useFilter('page');
  const page = start / size + 1;
  const turnBy = (step: number): void => setPage(String(page + step));
  if (total <= size) return null;
  return (
    <footer className="pager">
      {count(start + 1)}–{count(start + items.length)} of {count(total)}
      <button type="button" aria-label="Previous page" disabled={stale || page === 1} onClick={() => turnBy(-1)}>
        <ChevronLeft />
      </button>
      <button type="button" aria-label="Next page" disabled={stale || start + size >= total} onClick={() => turnBy(1)}>
        <ChevronRight />
      </button>
    </footer>
  );
}
