import { type ReactNode, useState } from 'react';
import type { PlayerPage } from '../../play/players.js';
import { useAction } from '../parts/action.js';
import { useWords } from '../parts/language.js';
import { Problem } from '../parts/loaded.js';

interface Props {
  question: NonNullable<PlayerPage['question']>;
  /** Names this question among all that the browser may be asked. */
  draftName: string;
  submit(answer: { text: string; reason?: string }): Promise<unknown>;
}

const URGENT_SECONDS = 10;

export function Answering({ question, draftName, submit }: Props): ReactNode {
  const words = useWords();
  // What is half written outlasts its tab, which a phone may close by itself.
  const [draft, setDraft] = useState<{ text: string; reason?: string }>(() =>
    JSON.parse(localStorage.getItem(draftName) ?? '{"text": ""}'),
  );
  const write = (change: Partial<typeof draft>): void => {
    setDraft({ ...draft, ...change });
    localStorage.setItem(draftName, JSON.stringify({ ...draft, ...change }));
  };
  const { run, busy, problem } = useAction(
    () => submit({ text: draft.text.trim(), reason: draft.reason?.trim() }),
    words.notSent,
  );
  const { choices, seconds_left } = question;
  return (
    <form
      className="answering"
      onSubmit={(event) => {
        event.preventDefault();
        run();
      }}
    >
      <h2>{question.text}</h2>
      {choices ? (
        <fieldset className="choices" aria-label={words.legalMoves}>
          {choices.map((choice) => (
            <button
              key={choice}
              type="button"
              aria-pressed={choice === draft.text}
              onClick={() => write({ text: choice })}
            >
              {choice}
            </button>
          ))}
        </fieldset>
      ) : (
        <textarea
          aria-label={words.yourSpeech}
          rows={3}
          value={draft.text}
          onChange={({ target }) => write({ text: target.value })}
        />
      )}
      {question.takesReason && (
        <input
          aria-label={words.reason}
          placeholder={words.reason}
          value={draft.reason ?? ''}
          onChange={({ target }) => write({ reason: target.value })}
        />
      )}
      <Problem>{problem ?? (question.problem && words[question.problem])}</Problem>
      <p className="inline">
        <button type="submit" className="primary" disabled={busy || !draft.text.trim()}>
          {choices ? words.confirm : words.speak}
        </button>
        {seconds_left !== undefined && (
          <span role="timer" className={`badge ${seconds_left < URGENT_SECONDS ? 'bad' : 'plain'}`}>
            {words.timeLeft(seconds_left)}
          </span>
        )}
      </p>
    </form>
  );
}

/** Drafts are kept until their game is over, since an answer may be refused after it was sent. */
export function forgetDrafts(prefix: string): void {
  for (const name of Object.keys(localStorage)) if (name.startsWith(prefix)) localStorage.removeItem(name);
}
