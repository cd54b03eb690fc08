import type { ReactNode } from 'react';
import type { RunStatus } from '../../../runs/history.js';
import { Badge, type Tone } from '../../../skins/badge.js';

const TONES: Record<RunStatus, Tone> = {
  queued: 'plain',
  running: 'accent',
  finished: 'good',
  stopped: 'warn',
  interrupted: 'warn',
  failed: 'bad',
  cancelled: 'plain',
};

export const Status = ({ of }: { of: RunStatus }): ReactNode => <Badge tone={TONES[of]}>{of}</Badge>;
