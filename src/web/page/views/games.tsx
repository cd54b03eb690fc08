import { debounce } from 'es-toolkit';
import { X } from 'lucide-react';
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { useSearch } from 'wouter';
import { hasWon } from '../../../games/game.js';
import { counted } from '../../../lib/figures.js';
import { when } from '../../../skins/words.js';
import type { Facets, GameLine } from '../../data/games.js';
import type { Page } from '../../data/paging.js';
import { useApi } from '../api.js';
import { Card } from '../parts/card.js';
import { Empty } from '../parts/empty.js';
import { Filter, Pager, useFilter } from '../parts/filters.js';
import { type Column, Grid } from '../parts/grid.js';
import { Heading } from '../parts/heading.js';
import { GameLink } from '../parts/links.js';
import { Loaded } from '../parts/loaded.js';

const TYPING_MS = 250;
const LABELS = ['good', 'bad', 'rejected', 'overruled'];

function TextFilter(): ReactNode {
  const [text, setText] = useFilter('text');
  const [search] = useState(() => debounce(setText, TYPING_MS));
  useEffect(() => search.cancel, [search]);
  const box = useRef<HTMLInputElement>(null);
  useEffect(() => {
    if (box.current && box.current !== document.activeElement) box.current.value = text;
  }, [text]);
  return (
    <input
      ref={box}
      type="search"
      aria-label="text"
      placeholder="Search speeches, reasoning or a game’s id"
      maxLength={200}
      onChange={({ target }) => search(target.value.trim())}
    />
  );
}

/** The options are asked for after the games, so that they do not hold those up. */
function Filters({ listed }: { listed: boolean }): ReactNode {
  const { data: facets } = useApi<Facets>(listed ? '/facets' : null);
  const [batch, setBatch] = useFilter('batch');
  return (
    <div className="filters">
      <TextFilter />
      <Filter name="agent" any="Any agent" options={facets?.agents} />
      <Filter name="board" any="Any board" options={facets?.boards} />
      <Filter name="winner" any="Any winner" options={facets?.winners} />
      <Filter name="label" any="Any label" options={[...LABELS, ...(facets?.rules ?? [])]} />
      <Filter name="source" any="Any source" options={facets?.sources} />
      {batch && (
        <button type="button" className="chosen" title="Show every batch" onClick={() => setBatch('')}>
          {batch} <X />
        </button>
      )}
    </div>
  );
}

const Teams = ({ teams, winner, snippet, language }: GameLine): ReactNode => (
  <>
    <div className="teams">
      {teams.map(({ side, agents }) => (
        <span key={side} className="clipped">
          <span className={`side ${side} ${hasWon(side, winner) ? 'won' : ''}`}>
            {hasWon(side, winner) ? `${side} won` : side}
          </span>{' '}
          {agents.join(', ')}
        </span>
      ))}
    </div>
    {snippet && (
      <span className="clipped quiet" lang={language}>
        {snippet[0]}
        <mark>{snippet[1]}</mark>
        {snippet[2]}
      </span>
    )}
  </>
);

const COLUMNS: Column<GameLine>[] = [
  { name: 'Game', cell: ({ game_id, turn }) => <GameLink id={game_id} turn={turn} /> },
  { name: 'Teams', cell: Teams, look: 'wide' },
  { name: 'Board', cell: ({ board, language }) => `${board} · ${language}`, look: 'minor' },
  { name: 'Source', cell: ({ source }) => source, look: 'minor' },
  { name: 'Stored', cell: ({ stored_at }) => when(stored_at), look: 'minor' },
];

export function GamesView(): ReactNode {
  const search = useSearch();
  const games = useApi<Page<GameLine>>(`/games?${search}`);
  const none = search ? (
    <Empty title="No game matches">Loosen a filter, or search for something else.</Empty>
  ) : (
    <Empty title="No games yet" command="makto import path/to/records">
      Play a battle, or import records or logs.
    </Empty>
  );
  return (
    <>
      <Heading title="Games" about={games.data ? counted(games.data.total, 'game') : '\u00a0'} />
      <Filters listed={games.data !== undefined} />
      <Loaded from={games}>
        {(page) =>
          page.total === 0 ? (
            none
          ) : (
            <Card>
              <Grid rows={page.items} keyOf={({ game_id }) => game_id} columns={COLUMNS} />
              <Pager of={page} stale={games.isLoading} />
            </Card>
          )
        }
      </Loaded>
    </>
  );
}
