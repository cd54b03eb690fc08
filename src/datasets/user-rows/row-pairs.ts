// A user's row as DPO reads it: one prompt, with a better and a worse reply.
import { InputError } from '../../lib/errors.js';
import { withExplicitPrompt } from './implicit-prompt.js';
import {
  ANSWERS,
  CHOSEN,
  CONVERSATIONS,
  equalReplies,
  type Fields,
  firstOf,
  isBlank,
  LABELS,
  REJECTED,
  refusal,
} from './row-fields.js';
import type { Columns } from './row-files.js';
import { type Conversation, conversationsIn } from './row-layouts.js';
import { asMessage } from './row-messages.js';

const TWO_REPLIES = 'a pair needs two replies, so give it or remove the row';

/** The chosen conversation and the rejected one, which differ in their last reply and nowhere else. */
export function pairIn(fields: Fields, where: string, columns: Columns): [Conversation, Conversation] {
  requireBothSides(fields, where);
  const pair = conversationsIn(withExplicitPrompt(fields, where, columns), where) as [Conversation, Conversation];
  const [better, worse] = pair.map(({ messages, field }) => {
    const last = messages.at(-1);
    if (last?.role !== 'assistant' || !last.content.trim())
      throw refusal(where, field, `it does not end with an assistant's reply; ${TWO_REPLIES}`);
    return asMessage(last).content.trim();
  });
  if (better === worse) throw equalReplies(where, pair[0].field, pair[1].field);
  return pair;
}

function requireBothSides(fields: Fields, where: string): void {
  const [chosen, rejected] = [CHOSEN, REJECTED].map((names) =>
    firstOf(
      fields,
      names.filter((name) => typeof fields[name] !== 'boolean'),
    ),
  );
  if (!chosen && !rejected) {
    const found = Object.keys(fields).join(', ').slice(0, 200);
    const instead = LABELS.some((name) => !isBlank(fields[name])) ? 'labelled replies to KTO' : 'single replies to SFT';
    throw new InputError(
      `${where}: DPO needs a pair of replies, in chosen and rejected (found ${found}); rename the fields, or give ${instead} instead`,
    );
  }
  // In ms-swift's layout, the chosen reply is that of an ordinary row.
  const better = chosen ?? firstOf(fields, [...CONVERSATIONS, ...ANSWERS]) ?? 'chosen';
  for (const name of [better, rejected ?? 'rejected'])
    if (isBlank(fields[name])) throw refusal(where, name, `is ${name in fields ? 'empty' : 'missing'}; ${TWO_REPLIES}`);
}
