import { range } from 'es-toolkit';
import { type ReactNode, useState } from 'react';
import type { LobbyPage } from '../../play/lobby.js';
import { send, useApi } from '../api.js';
import { useAction } from '../parts/action.js';
import { Card } from '../parts/card.js';
import { Problem } from '../parts/loaded.js';

const LANGUAGES: Record<string, string> = { en: 'English', zh: '中文' };
const LAST_NAMES = 'names at the last table';

type Opponent = LobbyPage['opponents'][number];

export function NewTable({ boards, opponents, refresh }: LobbyPage & { refresh(): Promise<unknown> }): ReactNode {
  const { data: known = [] } = useApi<string[]>('/people');
  // What the host has not chosen follows the opponent.
  const [chosen, setChosen] = useState<{ opponent?: string; board?: string; language?: string }>({});
  const opponent = opponents.find(({ name }) => name === chosen.opponent) ?? (opponents[0] as Opponent);
  const form = {
    opponent: opponent.name,
    board: chosen.board ?? opponent.board,
    language: opponent.languages.find((each) => each === chosen.language) ?? (opponent.languages[0] as string),
  };
  const [names, setNames] = useState<string[]>(() => JSON.parse(localStorage.getItem(LAST_NAMES) ?? '[""]'));
  const seats = boards.find(({ board }) => board === form.board)?.seats ?? 1;
  const people = names.slice(0, seats);
  const { run, busy, problem } = useAction(async () => {
    await send('/tables', { ...form, people });
    localStorage.setItem(LAST_NAMES, JSON.stringify(people));
    await refresh();
  });
  const field = (
    title: string,
    value: string,
    options: string[],
    choose: (option: string) => void,
    shown: Record<string, string> = {},
  ) => (
    <label>
      {title}
      <select value={value} onChange={({ target }) => choose(target.value)}>
        {options.map((option) => (
          <option key={option} value={option}>
            {shown[option] ?? option}
          </option>
        ))}
      </select>
    </label>
  );
  return (
    <Card
      title="New table"
      about={
        <>
          Roles are dealt at random. For more opponents, start with <code>makto ui --config FILE</code>. For a study,
          use <code>makto study</code>.
        </>
      }
    >
      <div className="fields">
        {field(
          'In the other seats',
          form.opponent,
          opponents.map(({ name }) => name),
          (name) => setChosen({ ...chosen, opponent: name }),
        )}
        {field(
          'Board',
          form.board,
          boards.map(({ board }) => board),
          (board) => setChosen({ ...chosen, board }),
        )}
        {field(
          'Language',
          form.language,
          opponent.languages,
          (language) => setChosen({ ...chosen, language }),
          LANGUAGES,
        )}
        {field('People', String(people.length), range(1, seats + 1).map(String), (count) =>
          setNames(range(Number(count)).map((index) => names[index] ?? '')),
        )}
      </div>
      <div className="fields">
        {[...people.entries()].map(([place, name]) => (
          <label key={place}>
            Name {place + 1}
            <input
              list="known-people"
              placeholder="optional"
              size={12}
              maxLength={40}
              value={name}
              onChange={({ target }) => setNames(people.with(place, target.value))}
            />
          </label>
        ))}
        <datalist id="known-people">
          {known.map((name) => (
            <option key={name} value={name} />
          ))}
        </datalist>
        <button type="button" className="primary" disabled={busy} onClick={run}>
          Deal
        </button>
      </div>
      <Problem>{problem}</Problem>
    </Card>
  );
}
