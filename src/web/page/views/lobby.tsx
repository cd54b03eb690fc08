import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { Badge } from '../../../skins/badge.js';
import { when } from '../../../skins/words.js';
import type { LobbyPage } from '../../play/lobby.js';
import { send, useApi } from '../api.js';
import { ActionButton } from '../parts/action-button.js';
import { CancelRun } from '../parts/cancel-run.js';
import { Card } from '../parts/card.js';
import { Heading } from '../parts/heading.js';
import { IdLink } from '../parts/links.js';
import { Loaded, Problem } from '../parts/loaded.js';
import { Status } from '../parts/status.js';
import { NewTable } from '../play/new-table.js';

type Table = LobbyPage['tables'][number];
type Props = { table: Table; origin: string; refresh(): Promise<unknown> };

const IS_LOOPBACK = /^(localhost|127\.0\.0\.1|\[::1\])$/.test(location.hostname);
const AWAITED: Record<string, string> = {
  welcome: 'yet to agree',
  guessing: 'guessing',
  result: 'not ready yet',
  abandoned: 'not ready yet',
};

function Place({
  place,
  table: { run_id, is_study },
  origin,
  refresh,
}: Props & { place: Table['places'][number] }): ReactNode {
  const { key, name, seat, awaited, step } = place;
  const who = seat ? `seat ${seat}` : name;
  return (
    <li className="seat-link">
      <span className="inline">
        <strong>{seat ? `Seat ${seat}` : name}</strong>
        {seat && name !== 'human' && name}
        {awaited && <Badge tone="warn">{AWAITED[step ?? ''] ?? 'their turn'}</Badge>}
        {step === 'away' && <Badge>away</Badge>}
      </span>
      <input
        readOnly
        aria-label={`Link for ${who}`}
        value={`${origin}/seat/${key}`}
        onFocus={({ target }) => target.select()}
      />
      <a className="button" href={`/seat/${key}`}>
        Sit here
      </a>
      {is_study && step !== 'away' && (
        <ActionButton
          ask={`Go on without ${name}? They can come back through their link.`}
          act={() => send(`/tables/${run_id}/away`, { name }).then(refresh)}
        >
          Go on without
        </ActionButton>
      )}
    </li>
  );
}

function TableCard(props: Props): ReactNode {
  const { table, origin, refresh } = props;
  const { run_id, status, open, paused, out_of_budget, started_at, error, places, games } = table;
  const onlyHere = IS_LOOPBACK && origin === location.origin;
  return (
    <Card
      title={
        <>
          <IdLink id={run_id} href={`/runs/${run_id}`} /> <Status of={status} />
        </>
      }
      about={when(started_at)}
    >
      {status !== 'cancelled' && <Problem>{error}</Problem>}
      {status === 'running' && places.length === 0 && <p className="padded quiet">Setting up the table…</p>}
      <ul className="rows">
        {places.map((place) => (
          <Place key={place.key} place={place} {...props} />
        ))}
        {games.map((game) => (
          <li key={game}>
            <Link href={`/games/${game}`}>Replay game {game.slice(0, 8)}</Link>
          </li>
        ))}
        {open && (
          <li>
            <span className="quiet">
              A link shows its seat’s role. Send each person theirs, and open only your own. Who is asked at night is
              not shown.
              {onlyHere && ' These links work only on this machine: for others, start makto ui with --host 0.0.0.0.'}
            </span>
            <div className="controls">
              {paused && (
                <ActionButton className="primary" act={() => send(`/tables/${run_id}/resume`).then(refresh)}>
                  {out_of_budget ? 'Resume with twice the budget' : 'Resume'}
                </ActionButton>
              )}
              <CancelRun id={run_id} onDone={refresh}>
                Close table
              </CancelRun>
            </div>
          </li>
        )}
      </ul>
    </Card>
  );
}

export function LobbyView(): ReactNode {
  const answer = useApi<LobbyPage>('/tables', { refreshInterval: 1000 });
  return (
    <>
      <Heading title="Play" />
      <Loaded from={answer}>
        {(lobby) => (
          <>
            <NewTable {...lobby} refresh={() => answer.mutate()} />
            {lobby.tables.map((table) => (
              <TableCard
                key={table.run_id}
                table={table}
                origin={(IS_LOOPBACK && lobby.origin) || location.origin}
                refresh={() => answer.mutate()}
              />
            ))}
          </>
        )}
      </Loaded>
    </>
  );
}
