import type { ReactNode } from 'react';
import type { Overrule } from '../../../labels/overrules.js';
import { FAULTS } from '../../../labels/verdict.js';
import { count, money } from '../../../lib/figures.js';
import { Badge, LabelBadge } from '../../../skins/badge.js';
import { SeatChip } from '../../../skins/seat-chip.js';
import type { Turn } from '../../../skins/skin.js';
import { capitalised, spaced, when } from '../../../skins/words.js';
import type { Row } from '../../../store/tables.js';
import type { Replay } from '../../data/replay.js';
import { Episodes } from './rewards.js';

export type Overruling = (turn: Turn, overrule: Overrule | undefined) => ReactNode;

const PUBLIC_FIELDS = ['action', 'speech', 'target', 'potion', 'description', 'reply'];
const PROMPT_TITLES: Record<Turn['prompt_source'], string> = {
  sent: 'Prompt',
  recorded: 'Prompt, as recorded',
  rendered: 'Prompt, rendered afresh since none was recorded',
};
const FALLBACKS = {
  unusable: 'No answer could be used, so a random move was played.',
  filtered: 'A content filter blocked the answer, so a random move was played.',
  refused: 'The provider refused this request, so a random move was played.',
  truncated: 'The conversation had used up its tokens or its time, so it ended here.',
};

const Section = ({ title, children }: { title: string; children: ReactNode }): ReactNode => (
  <section aria-label={title}>
    <h3>{title}</h3>
    {children}
  </section>
);

/** The page around it is all-seeing, which the judge was not. */
function JudgesCase({ turn, language }: { turn: Turn; language: string }): ReactNode {
  return (
    <details className="case">
      <summary>All that the judge saw</summary>
      <p className="quiet">
        The speaker’s prompt, which names the speaker’s own role, and the speech. The other roles on this page, the
        labels and the private reasoning were hidden from it.
      </p>
      <pre lang={language}>{turn.messages.map(({ content }) => content).join('\n\n')}</pre>
      <pre lang={language}>{JSON.parse(turn.move).speech ?? turn.response}</pre>
    </details>
  );
}

function Verdict({ verdict }: { verdict: Row<'verdicts'> }): ReactNode {
  const faults = FAULTS.filter((fault) => verdict[fault]);
  const clear =
    verdict.contradiction === null ? (
      <Badge tone="warn">unverified</Badge>
    ) : (
      <LabelBadge label>no fault found</LabelBadge>
    );
  return (
    <div className="finding">
      <p className="inline">
        {faults.length === 0
          ? clear
          : faults.map((fault) => (
              <LabelBadge key={fault} label={false}>
                {spaced(fault)}
              </LabelBadge>
            ))}
        <span className="quiet">{verdict.verifier}</span>
      </p>
      <p>{verdict.explanation}</p>
    </div>
  );
}

function Labels({ turn, replay, overruling }: Props): ReactNode {
  const labels = replay.labels.filter((row) => row.turn === turn.turn);
  const overrule = replay.overrules.find((row) => row.turn === turn.turn);
  return (
    <Section title="Labels">
      {overrule?.label && (
        <div className="finding">
          <p className="inline">
            <LabelBadge label={overrule.label} /> <span className="quiet">overruled {when(overrule.overruled_at)}</span>
          </p>
          <p>{overrule.note}</p>
        </div>
      )}
      {labels.map(({ rule_set, variant, rule, good, reason }) => (
        <div key={`${rule_set} ${variant} ${rule}`} className="finding">
          <p className="inline">
            <LabelBadge label={good}>{rule}</LabelBadge>{' '}
            <span className="quiet">{[rule_set, variant].filter(Boolean).join('@')} rules</span>
          </p>
          <p>{reason}</p>
        </div>
      ))}
      {labels.length === 0 && <p className="quiet">No rule has labelled this turn.</p>}
      {turn.response !== null && !turn.fallback && overruling?.(turn, overrule)}
      {overrule && overruling && (
        <p className="quiet">
          To apply this, build a dataset again. Its page under <a href="/datasets">Datasets</a> has the command.
        </p>
      )}
    </Section>
  );
}

interface Props {
  turn: Turn;
  replay: Replay;
  overruling?: Overruling;
  /** Whether to show labels and verdicts, which would tell a single seat's view how the game turned out. */
  hindsight: boolean;
}

/** Everything that is stored about one turn. */
export function Inspector(props: Props): ReactNode {
  const { turn, replay, hindsight } = props;
  const { language } = replay.game;
  const { role, agent, side } = replay.seats[turn.seat - 1] as Row<'seats'>;
  const verdicts = replay.verdicts.filter((row) => row.turn === turn.turn);
  const thoughts = Object.entries({
    thinking: turn.reasoning,
    memory: turn.memory === '{}' ? null : turn.memory,
    ...JSON.parse(turn.move),
  }).filter(([name, text]) => text && typeof text === 'string' && !PUBLIC_FIELDS.includes(name));
  const episodes = replay.episodes.filter((episode) => episode.side === side);
  const usage = [
    turn.stand_in ? `${turn.stand_in}, standing in for ${agent}` : agent,
    turn.prompt_tokens !== null && `${count(turn.prompt_tokens)} + ${count(turn.completion_tokens)} tokens`,
    turn.latency_ms !== null && `${(turn.latency_ms / 1000).toFixed(1)} s`,
    turn.dollars && money(turn.dollars),
  ];
  return (
    <div className="inspector">
      <header>
        <h2 className="inline">
          <SeatChip seat={turn.seat} role={role} /> {capitalised(role)}’s {turn.kind}{' '}
          <span className="quiet">turn {turn.turn}</span>
        </h2>
        <p className="about" title={turn.model ?? undefined}>
          {usage.filter(Boolean).join(' · ')}
        </p>
        {turn.fallback_reason && <p className="problem">{FALLBACKS[turn.fallback_reason]}</p>}
      </header>
      {hindsight && episodes.length > 0 && (
        <Section title="Training">
          <Episodes episodes={episodes} />
        </Section>
      )}
      {hindsight && <Labels {...props} />}
      {hindsight && verdicts.length > 0 && (
        <Section title="Verdict">
          {verdicts.map((verdict) => (
            <Verdict key={verdict.verifier} verdict={verdict} />
          ))}
          {verdicts.some(({ verifier }) => verifier.startsWith('judge-')) && (
            <JudgesCase turn={turn} language={language} />
          )}
        </Section>
      )}
      {thoughts.length > 0 && (
        <Section title="Private reasoning">
          <dl>
            {thoughts.map(([name, text]) => (
              <div key={name}>
                <dt>{capitalised(spaced(name))}</dt>
                <dd lang={language}>{String(text)}</dd>
              </div>
            ))}
          </dl>
        </Section>
      )}
      <Section title="Response">
        {turn.response === null ? (
          <p className="quiet">None was recorded.</p>
        ) : (
          <pre lang={language}>{turn.response}</pre>
        )}
        {[...turn.rejected.entries()].map(([attempt, { response, problem }]) => (
          <details key={attempt}>
            <summary>
              Attempt {attempt + 1} was refused: {problem}
            </summary>
            <pre lang={language}>{response}</pre>
          </details>
        ))}
      </Section>
      {turn.calls && turn.calls.length > 1 && (
        <Section title="Model calls">
          {[...turn.calls.entries()].map(([position, { messages, response }]) => (
            <details key={position}>
              <summary>Call {position + 1}: its last message, and the reply</summary>
              <pre lang={language}>{messages.at(-1)?.content}</pre>
              <pre lang={language}>{response}</pre>
            </details>
          ))}
        </Section>
      )}
      <Section title={PROMPT_TITLES[turn.prompt_source]}>
        {[...turn.messages.entries()].map(([position, { role, content }]) => (
          <details key={position} open={position === turn.messages.length - 1}>
            <summary>{capitalised(role)} message</summary>
            <pre lang={language}>{content}</pre>
          </details>
        ))}
      </Section>
    </div>
  );
}
