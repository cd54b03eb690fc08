import { Download } from 'lucide-react';
import type { ReactNode } from 'react';
import { useLocation } from 'wouter';
import type { Replay } from '../../data/replay.js';
import { useApi } from '../api.js';
import { useFilter } from '../parts/filters.js';
import { Loaded } from '../parts/loaded.js';
import { OverruleButtons } from '../parts/overrule.js';
import { Spoken } from '../parts/spoken.js';
import { type Place, ReplayViewer } from '../replay/viewer.js';

interface Props {
  /** Of the game, both as a page and in the API. */
  path: string;
  moment: string | undefined;
}

function useReplay({ path, moment }: Props) {
  const answer = useApi<Replay>(path, { revalidateOnFocus: false });
  const [seat] = useFilter('seat');
  const [, navigate] = useLocation();
  const goTo = ({ moment, viewer }: Place): void =>
    navigate(`${path}${moment ? `/${moment}` : ''}${viewer ? `?seat=${viewer}` : ''}`, { replace: true });
  return { answer, place: { moment, viewer: Number(seat) || undefined }, goTo };
}

export function GameView(props: Props): ReactNode {
  const { answer, ...navigation } = useReplay(props);
  const save = (label: string, query = ''): ReactNode => (
    <a className="button" href={`/api${props.path}/html${query}`} download>
      <Download /> {label}
    </a>
  );
  return (
    <Loaded from={answer}>
      {(replay) => (
        <ReplayViewer
          replay={replay}
          {...navigation}
          controls={
            <>
              {save('Save')}
              {replay.seats.some(({ person }) => person) && save('With pseudonyms', '?pseudonyms')}
            </>
          }
          overruling={(turn, overrule) => (
            <OverruleButtons
              key={turn.turn}
              turn={turn}
              label={overrule?.label}
              note={overrule?.note ?? ''}
              onChange={() => answer.mutate()}
            />
          )}
        />
      )}
    </Loaded>
  );
}

/** For a player, who came through a seat's link. */
export function GuestGameView(props: Props): ReactNode {
  const { answer, ...navigation } = useReplay(props);
  return (
    <Spoken from={answer} languageOf={({ game }) => game.language}>
      {(replay) => <ReplayViewer replay={replay} {...navigation} guest />}
    </Spoken>
  );
}
