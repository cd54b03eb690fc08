import { groupBy } from 'es-toolkit';
import { type ReactNode, useState } from 'react';
import { useSearch } from 'wouter';
import { count, counted } from '../../../lib/figures.js';
import { LabelBadge } from '../../../skins/badge.js';
import { capitalised, spaced } from '../../../skins/words.js';
import type { DatasetPage, RowLine } from '../../data/datasets.js';
import type { Page } from '../../data/paging.js';
import { type Answer, useApi } from '../api.js';
import { Bar } from '../parts/bars.js';
import { Card } from '../parts/card.js';
import { Conversation } from '../parts/conversation.js';
import { Empty } from '../parts/empty.js';
import { Filter, Pager } from '../parts/filters.js';
import { Heading } from '../parts/heading.js';
import { GameLink } from '../parts/links.js';
import { Loaded, Problem } from '../parts/loaded.js';
import { OverruleButtons } from '../parts/overrule.js';

const FILTERS = ['label', 'kind', 'role', 'day'];

function Balance({ counts, objective }: DatasetPage): ReactNode {
  const resampled = objective === 'kto';
  const legend = (
    <>
      Training rows <span className="key plain">before</span> and <span className="key accent">after</span> resampling.
    </>
  );
  return (
    <Card title="Balance" about={resampled ? legend : 'Training rows.'}>
      <div className="balances">
        {Object.entries(groupBy(counts, ({ by }) => by)).map(([by, rows]) => {
          const most = Math.max(...rows.flatMap(({ before, after }) => [before, after]));
          return (
            <table key={by} className="balance">
              <caption>By {by}</caption>
              <tbody>
                {rows
                  .toSorted((a, b) => a.value.localeCompare(b.value, 'en', { numeric: true }))
                  .map(({ value, before, after }) => (
                    <tr key={value}>
                      <th>{spaced(value)}</th>
                      <td>
                        {resampled && <Bar share={before / most} tone="plain" />}
                        <Bar share={after / most} />
                      </td>
                      <td>
                        {resampled && <span className="quiet">{count(before)} → </span>}
                        {count(after)}
                      </td>
                    </tr>
                  ))}
              </tbody>
            </table>
          );
        })}
      </div>
    </Card>
  );
}

function Replies({ completion, rejected }: RowLine): ReactNode {
  if (rejected === null) return <p className="completion">{completion}</p>;
  return (
    <div className="pair">
      <LabelBadge label="good">chosen</LabelBadge>
      <p className="completion">{completion}</p>
      <LabelBadge label="bad">rejected</LabelBadge>
      <p className="completion">{rejected}</p>
    </div>
  );
}

type RowProps = { row: RowLine; dataset: DatasetPage; onChange(): Promise<unknown> };

function RowItem({ row, dataset, onChange }: RowProps): ReactNode {
  const { game_id, turn, label, kind, role, day, copies, split, rule, verifier_rejected } = row;
  const [isOpen, setOpen] = useState(false);
  const overruled = dataset.overrules?.some((overrule) => overrule.game_id === game_id && overrule.turn === turn);
  const facts = [
    spaced(kind),
    role,
    day !== null && `day ${day}`,
    copies > 1 && `${copies} copies`,
    split === 'held_out' && 'held out',
  ];
  return (
    <li className="dataset-row">
      <div>
        <p className="inline">
          {game_id && <GameLink id={game_id} turn={turn} />}
          {label !== null && (
            <LabelBadge label={label}>
              {overruled ? 'overruled' : verifier_rejected ? 'rejected by the verifier' : (rule ?? undefined)}
            </LabelBadge>
          )}
          <span className="quiet">{facts.filter(Boolean).join(' · ')}</span>
        </p>
        <Replies {...row} />
        {row.note && <p className="quiet finding">Your note: {row.note}</p>}
        <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
          <summary className="quiet">The conversation</summary>
          {isOpen && (
            <Conversation
              path={`/datasets/${dataset.dataset}/row?${new URLSearchParams({ id: row.row_id })}`}
              isTrained={split === 'train'}
            />
          )}
        </details>
      </div>
      {label !== null && game_id && turn && (
        <OverruleButtons turn={{ game_id, turn }} label={row.overrule} onChange={onChange} />
      )}
    </li>
  );
}

type DatasetProps = { dataset: DatasetPage; rows: Answer<Page<RowLine>>; refresh(): Promise<unknown> };

function Dataset({ dataset, rows, refresh }: DatasetProps): ReactNode {
  const { train_rows, held_out_rows, left_out, counts, overrules = [], objective } = dataset;
  const { rules, verifier } = dataset.inputs;
  const leftOut = Object.entries(left_out).map(([reason, turns]) => `${count(turns)} ${reason}`);
  const facts = [
    `${counted(train_rows, objective === 'dpo' ? 'training pair' : 'training row')} and ${count(held_out_rows)} held out`,
    rules && `${rules} rules, verified by ${verifier}`,
    overrules.length > 0 &&
      `${objective === 'dpo' ? 'contradicts none of' : 'honours'} ${counted(overrules.length, 'overrule')}`,
    leftOut.length > 0 && `left out: ${leftOut.join(', ')}`,
  ];
  const sentences = facts.filter((fact) => typeof fact === 'string').map((fact) => `${capitalised(fact)}.`);
  const valuesBy = (name: string): string[] =>
    counts
      .filter(({ by }) => by === name)
      .map(({ value }) => value)
      .sort();
  return (
    <>
      <Heading title={dataset.dataset} about={sentences.join(' ')} />
      {dataset.outdated_by > 0 && (
        <Problem>
          Since it was built, the overrules of {counted(dataset.outdated_by, 'turn')} have changed. To build it again
          with them: <code>{dataset.rebuild}</code>
        </Problem>
      )}
      {counts.length > 0 && <Balance {...dataset} />}
      <Card
        title="Rows"
        about={
          objective === 'kto' && 'A dataset never changes. Overrule a label, and the next one that is built honours it.'
        }
      >
        <div className="filters">
          {FILTERS.filter((name) => valuesBy(name).length > 0).map((name) => (
            <Filter key={name} name={name} any={`Any ${name}`} options={valuesBy(name)} />
          ))}
          <Filter name="split" any="Any split" options={['train', 'held_out']} />
        </div>
        <Loaded from={rows}>
          {(page) => (
            <div>
              {page.total === 0 && <Empty title="No row matches" />}
              <ul className="rows">
                {page.items.map((row) => (
                  <RowItem key={row.row_id} row={row} dataset={dataset} onChange={refresh} />
                ))}
              </ul>
              <Pager of={page} stale={rows.isLoading} />
            </div>
          )}
        </Loaded>
      </Card>
    </>
  );
}

export function DatasetView({ id }: { id: string }): ReactNode {
  const answer = useApi<DatasetPage>(`/datasets/${id}`);
  const rows = useApi<Page<RowLine>>(`/datasets/${id}/rows?${useSearch()}`);
  const refresh = (): Promise<unknown> => Promise.all([answer.mutate(), rows.mutate()]);
  return <Loaded from={answer}>{(dataset) => <Dataset dataset={dataset} rows={rows} refresh={refresh} />}</Loaded>;
}
