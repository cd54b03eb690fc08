import type { ReactNode } from 'react';
import { send } from '../api.js';
import { ActionButton } from './action-button.js';

type Props = { id: string; onDone(): Promise<unknown>; children: ReactNode };

export const CancelRun = ({ id, onDone, children }: Props): ReactNode => (
  <ActionButton
    ask={`Cancel ${id}? Its finished work is kept, and makto resume can carry it on.`}
    act={() => send(`/runs/${id}/cancel`).then(onDone)}
  >
    {children}
  </ActionButton>
);
