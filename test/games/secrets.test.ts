import { expect, test } from 'vitest';
import { z } from 'zod';
import { checkGame } from '../../src/games/conformance.js';
import { Random } from '../../src/games/random.js';
import { werewolf } from '../../src/plugins/werewolf/game/index.js';

/** Each seat is dealt a card and a password, and then both choose in secret, twice. `tell` adds to the second seat's view. */
function cardGame(tell, { where = 'prompt', recordsOwnCard = true } = {}) {
  const start = (_options, seed) => {
    const random = new Random(seed);
    const cards = random.shuffled(['J', 'Q', 'K']);
    const passwords = [0, 1].map(() => `word${random.below(1e6)}`);
    const events = [1, 2].map((seat) => ({ type: 'deal', audience: [seat], card: cards[seat - 1] }));
    if (!recordsOwnCard) events.pop();
    events.push({ type: 'password', audience: [1], text: passwords[0] });
    const picks = [];
    const told = (seat, place) => (seat === 2 && place === where ? tell({ cards, passwords, picks }) : '');
    const decision = () => {
      const seat = 1 + (picks.length % 2);
      return {
        seat,
        phase: `turn_${picks.length}`,
        kind: 'action',
        day: 1,
        sheddable: 0,
        messages: () => [
          { role: 'user', content: `Cards: J, Q, K. Yours: ${cards[seat - 1]}. ${told(seat, 'prompt')}` },
        ],
        schema: () => undefined,
        parse: (pick) => (['left', 'right'].includes(pick) ? { move: { target: null, pick } } : { problem: 'no' }),
        write: ({ pick }) => pick,
        randomMove: (random) => ({ target: null, pick: random.pick(['left', 'right']) }),
      };
    };
    return {
      seats: ['a', 'b'].map((side, index) => ({ seat: index + 1, role: 'player', side })),
      events,
      pending: [decision()],
      briefing: (seat) => ({ rules: '', story: [told(seat, 'briefing')], form: {} }),
      apply([{ pick }]) {
        events.push({ type: 'choice', audience: [this.pending[0].seat], pick });
        picks.push(pick);
        this.pending = picks.length < 4 ? [decision()] : [];
        if (picks.length === 4) this.outcome = { winner: 'draw', rewards: [0.5, 0.5] };
      },
    };
  };
  return {
    name: 'cards',
    version: 1,
    settings: z.object({}),
    sides: ['a', 'b'],
    scripts: [],
    describe: () => ({ board: 'b' }),
    start,
  };
}

test.each([
  ['a card that the rules name too', ({ cards }) => cards[0], {}, 'seat 2 in phase turn_1 can tell deal.card'],
  ['a card in other words', ({ cards }) => ({ J: 'low', Q: 'middling', K: 'high' })[cards[0]], {}, 'deal.card'],
  ['a card in a briefing', ({ cards }) => cards[0], { where: 'briefing' }, 'deal.card'],
  ['a text that never recurs', ({ passwords }) => passwords[0], {}, 'password.text'],
  ['a hidden move, late in the game', ({ picks }) => picks[2] ?? '', {}, 'seat 2 in phase turn_3 can tell choice.pick'],
])('a seat that is shown %s is found', (_what, tell, options, message) =>
  expect(() => checkGame(cardGame(tell, options))).toThrow(message),
);

test.each([
  ['nothing more', () => '', {}],
  ['its own card, which no event records', () => '', { recordsOwnCard: false }],
  ['a text of its own that never recurs', ({ passwords }) => passwords[1], {}],
  ['its own earlier move', ({ picks }) => picks[1] ?? '', {}],
])('a seat that is shown %s is no leak', (_what, tell, options) =>
  expect(() => checkGame(cardGame(tell, options))).not.toThrow(),
);

test('a Werewolf that shows everyone what the Seer found is refused', () => {
  const start = (options, seed) => {
    const match = werewolf.start(options, seed);
    const briefing = match.briefing.bind(match);
    const checks = () =>
      match.events.filter(({ type }) => type === 'check').map(({ wolf }) => (wolf ? 'A find.' : 'No find.'));
    return Object.assign(match, { briefing: (seat) => ({ ...briefing(seat), story: checks() }) });
  };
  const settings = { board: '7p_seer_witch', language: 'en', style: 'terse', speaking_order: 'by_seat' };
  expect(() => checkGame({ ...werewolf, start }, settings)).toThrow('can tell check.wolf');
});
