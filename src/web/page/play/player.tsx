import { type ReactNode, useEffect } from 'react';
import type { PlayerPage } from '../../play/players.js';
import { send, useApi } from '../api.js';
import { Heading } from '../parts/heading.js';
import { useWords } from '../parts/language.js';
import { Spoken } from '../parts/spoken.js';
import { Answering, forgetDrafts } from './answering.js';
import { type Act, BetweenGames, Guessing, PlayerButton } from './study.js';
import { SeatedTable } from './table.js';

type Props = { page: PlayerPage; path: string; act: Act };

/** What is asked of a player at the table, or why nothing is. */
function Prompt({ page: { view, question, status, game_id, study }, path, act }: Props): ReactNode {
  const words = useWords();
  if (view && study?.step === 'guessing' && status !== 'closed')
    return <Guessing key={study.round} view={view} round={study.round} act={act} />;
  if (view?.ending)
    return (
      <div className="answering">
        <h2>{view.ending.winner === 'draw' ? words.draw : view.ending.won ? words.won : words.lost}</h2>
        {game_id && (
          <a className="button" href={`${path}/replay`}>
            {words.openReplay}
          </a>
        )}
        {study?.step === 'done' && <p role="status">{words.thanks}</p>}
        {study?.step === 'result' && status !== 'closed' && (
          <PlayerButton act={act} action={{ action: 'next', round: study.round }} primary>
            {words.nextGame}
          </PlayerButton>
        )}
      </div>
    );
  const draftName = `${path} ${study?.round ?? ''} ${question?.id}`;
  return (
    <>
      {question && (
        <Answering
          key={draftName}
          question={question}
          draftName={draftName}
          submit={(answer) => act({ action: 'answer', id: question.id, ...answer })}
        />
      )}
      {(!question || status === 'paused') && (
        <p className="waiting" role="status">
          {words[status]}
        </p>
      )}
    </>
  );
}

function Player(props: Props): ReactNode {
  const [{ page, path, act }, words] = [props, useWords()];
  const { view, question, study, status } = page;
  const hasEnded = Boolean(view?.ending);
  useEffect(() => {
    if (hasEnded) forgetDrafts(path);
  }, [hasEnded, path]);
  const about = [
    study && study.round > 0 && words.gameOf(study.round, study.games),
    view && words.yourRole(view.roleNames?.[view.role] ?? view.role),
  ];
  const mayLeave = study && status !== 'closed' && !['welcome', 'away', 'done'].includes(study.step);
  return (
    <>
      <Heading
        title={view ? (question ? words.yourTurn : words.seat)(view.seat) : words.welcome(study?.name ?? '')}
        about={about.filter(Boolean).join(' · ')}
      >
        {mayLeave && (
          <PlayerButton act={act} action={{ action: 'leave' }} ask={words.sureToLeave}>
            {words.leave}
          </PlayerButton>
        )}
      </Heading>
      {view ? (
        <SeatedTable view={view} phase={question?.id}>
          <Prompt {...props} />
        </SeatedTable>
      ) : (
        study && <BetweenGames study={study} status={status} act={act} />
      )}
    </>
  );
}

export function PlayerView({ linkKey }: { linkKey: string }): ReactNode {
  const path = `/seat/${linkKey}`;
  // A hidden tab keeps polling, since its title shows your turn. With revalidateOnFocus, SWR would not retry there.
  const answer = useApi<PlayerPage>(path, { refreshInterval: 400, refreshWhenHidden: true, revalidateOnFocus: false });
  const act: Act = (action) => answer.mutate(send(path, action));
  return (
    <Spoken from={answer} languageOf={({ language }) => language}>
      {(page) => <Player page={page} path={path} act={act} />}
    </Spoken>
  );
}
