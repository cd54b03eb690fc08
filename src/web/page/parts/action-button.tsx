import type { ReactNode } from 'react';
import { useAction } from './action.js';
import { Problem } from './loaded.js';

interface Props {
  act(): Promise<unknown>;
  /** A question to be answered with yes first. */
  ask?: string;
  ifUnreachable?: string;
  className?: string;
  children: ReactNode;
}

export function ActionButton({ act, ask, ifUnreachable, className, children }: Props): ReactNode {
  const { run, busy, problem } = useAction(async () => (!ask || confirm(ask)) && act(), ifUnreachable);
  return (
    <>
      <button type="button" className={className} disabled={busy} onClick={run}>
        {children}
      </button>
      <Problem>{problem}</Problem>
    </>
  );
}
