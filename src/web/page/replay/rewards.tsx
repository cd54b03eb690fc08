import type { ReactNode } from 'react';
import { signed } from '../../../lib/figures.js';
import type { Replay } from '../../data/replay.js';

const plainly = (value: number): number => Number(value.toFixed(3));

/** What online training made of a game, for every side or for one. */
export const Episodes = ({ episodes }: Pick<Replay, 'episodes'>): ReactNode =>
  episodes.map(({ model, side, update, weights, reward, advantage, trained }) => (
    <p key={`${model} ${side}`} className="finding">
      <strong>
        Reward {plainly(reward)}, advantage {signed(advantage, 2)}
      </strong>{' '}
      for the {side}, in update {update} of <code>{model}</code>. Policy version {weights} played, and the episode was{' '}
      {trained ? '' : 'not '}trained on.
    </p>
  ));

export function Rewards({
  replay: { seats, episodes, metrics },
  ending,
}: {
  replay: Replay;
  ending: string | undefined;
}): ReactNode {
  const sides = [
    ...new Set(seats.flatMap(({ side, reward }) => (reward === null ? [] : `${side} ${plainly(reward)}`))),
  ];
  return (
    <section aria-label="Result">
      <h3>Result</h3>
      {ending && <p>{ending}</p>}
      <p>Rewards: {sides.join(', ')}.</p>
      <Episodes episodes={episodes} />
      {metrics.length > 0 && (
        <details>
          <summary>The game’s own metrics</summary>
          <pre>{metrics.map(({ metric, value }) => `${metric}: ${plainly(value)}`).join('\n')}</pre>
        </details>
      )}
    </section>
  );
}
