// How a run is described, in the terminal and on the page alike.

import { count, counted, money } from '../lib/figures.js';
import type { Spending } from '../stage/ledger.js';

export const costText = ({ dollars, unpriced_calls }: Pick<Spending, 'dollars' | 'unpriced_calls'>): string =>
  unpriced_calls === 0 ? money(dollars) : dollars > 0 ? `over ${money(dollars)}` : 'no price';

/** What the figures of a run that has ended leave out. */
export function spendingNotes({ reserved, unpriced_calls }: Spending): string[] {
  const most = `${count(reserved.tokens)} tokens${reserved.dollars > 0 ? ` and ${money(reserved.dollars)}` : ''}`;
  return [
    reserved.calls > 0 &&
      `${counted(reserved.calls, 'call')} got no answer, and may be billed for up to ${most}. The budget counts that too.`,
    unpriced_calls > 0 && `The cost leaves out ${counted(unpriced_calls, 'call')} to agents with no price.`,
  ].filter((note) => note !== false);
}
