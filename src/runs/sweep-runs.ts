// Workflows run this too, so it imports nothing but types.

import type { Run } from './request.js';

/** The pipelines of a sweep, seed by seed, so that a sweep that stops early has still run every variant equally often. */
export const runsOf = ({
  id,
  config: { sweep: _sweep, ...config },
  args,
  limits,
  workspace,
}: Run<'sweep'>): Run<'makto'>[] =>
  args.seeds.flatMap((seed) =>
    args.variants.map(({ name, sections }, index) => ({
      id: `${id}.v${index + 1}.s${seed}`,
      workflow: 'makto',
      config: { ...config, ...sections, seed },
      args: {},
      limits,
      workspace,
      sweep: { id, variant: name },
    })),
  );

export const isSweep = <Any extends Run>(run: Any): run is Any & Run<'sweep'> => run.workflow === 'sweep';

/** The run that holds this one's budget, and that is cancelled and resumed in its place. */
export const ownerOf = ({ id, sweep }: Pick<Run, 'id' | 'sweep'>): string => sweep?.id ?? id;
