import { type ReactNode, useEffect, useRef, useState } from 'react';
import type { Overrule } from '../../../labels/overrules.js';
import { send } from '../api.js';
import { useAction } from './action.js';
import { Problem } from './loaded.js';

const CHOICES = { good: 'Good', bad: 'Bad', omit: 'Leave out' };

interface Props {
  turn: Pick<Overrule, 'game_id' | 'turn'>;
  label: Overrule['label'] | undefined;
  /** The stored one. Without this there is no field for it, and it is kept as it is. */
  note?: string;
  onChange(): Promise<unknown>;
}

/** Pressing the chosen label again gives the turn back to the rules. A note is saved with the label, or as its field is left. */
export function OverruleButtons({ turn: { game_id, turn }, label, note: stored, onChange }: Props): ReactNode {
  const [note, setNote] = useState(stored);
  const isUnsaved = Boolean(label) && note !== stored;
  const save = (chosen: string | null | undefined) =>
    send('/overrules', { game_id, turn, label: chosen, note }).then(onChange);
  const { run, busy, problem } = useAction(save);
  // Stepping to another turn takes the field away without a word.
  const onLeaving = useRef<() => unknown>(null);
  onLeaving.current = () => isUnsaved && !busy && save(label);
  useEffect(() => () => void onLeaving.current?.(), []);
  return (
    <div className="overrule">
      {note !== undefined && (
        <input
          aria-label="Why"
          placeholder="Why (optional)"
          maxLength={2000}
          value={note}
          onChange={({ target }) => setNote(target.value)}
          onKeyDown={({ key }) => key === 'Enter' && isUnsaved && run(label)}
          onBlur={({ relatedTarget }) => isUnsaved && !relatedTarget?.closest('.overrule') && run(label)}
        />
      )}
      <fieldset className="segments" aria-label="Overrule" disabled={busy}>
        {Object.entries(CHOICES).map(([value, name]) => (
          <button
            key={value}
            type="button"
            aria-pressed={value === label}
            onClick={() => run(value === label && !isUnsaved ? null : value)}
          >
            {name}
          </button>
        ))}
      </fieldset>
      <Problem>{problem}</Problem>
    </div>
  );
}
