import type { ReactNode } from 'react';
import { Badge, LabelBadge } from '../../../skins/badge.js';
import { capitalised } from '../../../skins/words.js';
import type { Conversation as Row } from '../../data/datasets.js';
import { useApi } from '../api.js';
import { Loaded } from './loaded.js';

/** A dataset's row, exactly as the trainer is given it. */
export function Conversation({ path, isTrained }: { path: string; isTrained: boolean }): ReactNode {
  const reply = (text: string, which?: 'chosen' | 'rejected'): ReactNode => (
    <div className="message trained">
      <p className="inline">
        <strong>Assistant</strong> {which && <LabelBadge label={which === 'chosen'}>{which}</LabelBadge>}
        <Badge tone="accent">{isTrained ? 'trained on' : 'scored, not trained on'}</Badge>
      </p>
      <pre>{text}</pre>
    </div>
  );
  return (
    <Loaded from={useApi<Row>(path, { revalidateOnFocus: false })}>
      {({ prompt, completion, rejected }) => (
        <div className="conversation">
          {[...prompt.entries()].map(([position, { role, content }]) => (
            <div key={position} className="message">
              <strong>{capitalised(role)}</strong>
              <pre>{content}</pre>
            </div>
          ))}
          {reply(completion, rejected === null ? undefined : 'chosen')}
          {rejected !== null && reply(rejected, 'rejected')}
        </div>
      )}
    </Loaded>
  );
}
