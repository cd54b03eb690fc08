import type * as PlotModule from '@observablehq/plot';
import { type ReactNode, useEffect, useRef, useState } from 'react';

type Plot = typeof PlotModule;

const LAYOUT = { height: 200, marginLeft: 46, marginTop: 12, marginBottom: 34 };

/** For an axis that counts. */
export const WHOLE_TICKS = { tickFormat: (tick: number) => (Number.isInteger(tick) ? tick : ''), tickSize: 0 };
export const Y_AXIS = { label: null, grid: true, nice: true, ticks: 5 };

/** The chart library is large, so it loads only for a page that draws with it. */
export function Chart({ title, draw }: { title: string; draw(plot: Plot): PlotModule.PlotOptions }): ReactNode {
  const holder = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  const [plot, setPlot] = useState<Plot>();
  useEffect(() => {
    import('@observablehq/plot').then(setPlot);
    const observer = new ResizeObserver(([entry]) => setWidth(entry?.contentRect.width ?? 0));
    observer.observe(holder.current as HTMLElement);
    return () => observer.disconnect();
  }, []);
  useEffect(() => {
    if (plot && width > 0)
      holder.current?.replaceChildren(plot.plot({ width, ...LAYOUT, ariaLabel: title, ...draw(plot) }));
  }, [plot, width, title, draw]);
  return (
    <figure className="chart">
      <figcaption>{title}</figcaption>
      <div ref={holder} style={{ minHeight: LAYOUT.height }} />
    </figure>
  );
}
