import { type ReactNode, useEffect } from 'react';
import { wordsIn } from '../../../agents/player-words.js';
import { type Answer, Unreachable } from '../api.js';
import { Language } from './language.js';
import { Problem } from './loaded.js';

interface Props<Data> {
  from: Answer<Data>;
  languageOf(data: Data): string | undefined;
  children(data: Data): ReactNode;
}

/** Like `Loaded`, for a player. Until the table's language is known, it says nothing in words. */
export function Spoken<Data>({ from: { data, error }, languageOf, children }: Props<Data>): ReactNode {
  const language = data && languageOf(data);
  useEffect(() => {
    document.documentElement.lang = language ?? 'en';
  }, [language]);
  return (
    <Language value={language ?? 'en'}>
      <main>
        <Problem>{error instanceof Unreachable ? wordsIn(language).unreachable : error?.message}</Problem>
        {data && language ? children(data) : !error && <p className="loading">…</p>}
      </main>
    </Language>
  );
}
