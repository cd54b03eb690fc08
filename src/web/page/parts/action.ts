import { useState } from 'react';
import { Unreachable } from '../api.js';

/** Wraps a button's async handler, with whether it is running and its last error. */
export function useAction<Args extends unknown[]>(work: (...args: Args) => Promise<unknown>, ifUnreachable?: string) {
  const [state, setState] = useState<{ busy: boolean; problem?: string }>({ busy: false });
  const run = async (...args: Args): Promise<void> => {
    setState({ busy: true });
    const problem = await work(...args).then(
      () => undefined,
      (error: Error) => (error instanceof Unreachable && ifUnreachable) || error.message,
    );
    setState({ busy: false, problem });
  };
  return { run, busy: state.busy, problem: state.problem };
}
