import { Circle, CircleCheck, CirclePause, LoaderCircle } from 'lucide-react';
import prettyMs from 'pretty-ms';
import { Fragment, type ReactNode } from 'react';
import { count } from '../../../lib/figures.js';
import { capitalised } from '../../../skins/words.js';
import type { Stage } from '../../data/stages.js';
import { Bar } from '../parts/bars.js';
import { IdLink } from '../parts/links.js';

const ICONS = { waiting: Circle, running: LoaderCircle, done: CircleCheck, halted: CirclePause };
const LINKABLE = /\b((?:batch|[a-z]+-rows)-[0-9a-f]{16})\b/;

export const stageName = (name: string): string =>
  capitalised(name.replace(/^(sft|kto|dpo|rft|grpo)/, (short) => short.toUpperCase()));

const duration = (seconds: number): string => prettyMs(Math.max(1, Math.round(seconds)) * 1000, { unitCount: 2 });

const withLinks = (message: string): ReactNode =>
  message
    .split(LINKABLE)
    .map((part) => (
      <Fragment key={part}>
        {LINKABLE.test(part) ? (
          <IdLink id={part} href={part.startsWith('batch') ? `/games?batch=${part}` : `/datasets/${part}`} />
        ) : (
          part
        )}
      </Fragment>
    ));

function Progress({ of, live }: { of: NonNullable<Stage['progress']>; live: boolean }): ReactNode {
  const { task, done, total, per_second, seconds_left, detail } = of;
  const pace =
    per_second && (per_second >= 1 ? `${per_second.toFixed(1)} a second` : `${(60 * per_second).toFixed(1)} a minute`);
  const facts = [
    `${task} ${count(done)} of ${count(total)}`,
    detail,
    live && pace,
    live && seconds_left && `about ${duration(seconds_left)} left`,
  ];
  return (
    <div className="progress">
      <Bar share={done / total} tone={live ? 'accent' : 'warn'} />
      {capitalised(facts.filter(Boolean).join(' · '))}
    </div>
  );
}

export const Stages = ({ stages }: { stages: Stage[] }): ReactNode => (
  <ol className="stages">
    {stages.map(({ name, state, seconds, news, progress }) => {
      const Icon = ICONS[state];
      return (
        <li key={name} className={state}>
          <Icon aria-label={state} />
          <strong>{stageName(name)}</strong>
          <div className="news">
            {[...new Map(news.map((item) => [item.message, item])).values()].map(({ level, message }) => (
              <p key={message} className={level}>
                {withLinks(message)}
              </p>
            ))}
            {progress && <Progress of={progress} live={state === 'running'} />}
          </div>
          <span className="quiet">{seconds > 0 && duration(seconds)}</span>
        </li>
      );
    })}
  </ol>
);
