import assert from 'node:assert/strict';
import { range } from 'es-toolkit';
import { z } from 'zod';
import type { BaseMove, Decision, Game, Match } from './game.js';
import { Random } from './random.js';
import type { Sighting } from './secrets.js';
import { findLeak, sightingOf } from './secrets.js';

const LONGEST_GAME = 5000;
/** A leak shows only over many games, so this many times more are played for it, as far as this turn. */
const [GAMES_FOR_SECRETS, TURNS_FOR_SECRETS] = [25, 30];
const JUNK = [
  '',
  ' ',
  '{',
  '{}',
  'null',
  '[1]',
  '{"target": "constructor"}',
  '\\boxed{',
  '\\boxed{-1 0}',
  '\u0000\ud800',
];

const asStored = <Value>(value: Value): Value => JSON.parse(JSON.stringify(value));

/**
 * Plays a game at random and by each script, and throws at the first promise of the `Game` interface that it breaks.
 * Resuming a run, and training on the right turns, rest on these promises.
 */
export function checkGame<Settings, Options>(game: Game<Settings, Options>, given: object = {}, games = 20): void {
  const settings = game.settings.parse(given);
  assert.deepEqual(game.settings.parse(asStored(settings)), settings, 'settings must accept their own output');
  const draw = (index: number): Options =>
    game.draw?.(settings, { seed: 1, index, heldOut: index % 2 === 1 }) ?? (settings as unknown as Options);
  for (const index of range(games)) {
    const options = draw(index);
    assert.deepEqual(asStored(draw(index)), options, 'a ticket must always draw the same options, in plain JSON');
    assert.ok(game.describe(options).board, 'describe must name a board');
    checkMatch(game, options, index, game.scripts[index % (game.scripts.length + 1)]);
  }
  const leak = findLeak(range(GAMES_FOR_SECRETS * games).flatMap((index) => sightingsIn(game, draw(index), index)));
  if (leak) assert.fail(leak);
}

function sightingsIn<Options>(game: Game<unknown, Options>, options: Options, seed: number): Sighting[] {
  const [match, random, sightings] = [game.start(options, seed), new Random(seed), [] as Sighting[]];
  const movesBySeat = match.seats.map((): BaseMove[] => []);
  while (!match.outcome && sightings.length < TURNS_FOR_SECRETS) {
    const moves = match.pending.map((decision) => {
      const [own = [], move] = [movesBySeat[decision.seat - 1], decision.randomMove(random)];
      sightings.push(sightingOf(seed, match, decision, own));
      own.push(move);
      return move;
    });
    match.apply(moves);
  }
  return sightings;
}

/** A second match gets the same moves, so that shared state or unseeded randomness shows up as a difference. */
function checkMatch<Options>(game: Game<unknown, Options>, options: Options, seed: number, script?: string): void {
  const [match, twin] = [game.start(options, seed), game.start(asStored(options), seed)];
  for (const [index, { seat, side }] of match.seats.entries()) {
    assert.equal(seat, index + 1, 'seats must be numbered from 1');
    assert.ok(game.sides.includes(side), `seat ${seat} is on the side "${side}", which sides does not list`);
  }
  const asked = new Set<string>();
  while (!match.outcome) {
    assert.ok(match.pending.length > 0, 'a match with no outcome must have a pending decision');
    assert.ok(asked.size < LONGEST_GAME, `a match must end within ${LONGEST_GAME} turns`);
    const moves = match.pending.map((decision) => {
      const name = `seat ${decision.seat} in phase ${decision.phase}`;
      assert.ok(!asked.has(name), `${name} is asked twice`);
      asked.add(name);
      assert.ok(match.briefing(decision.seat).form, `the briefing of ${name} has no form`);
      return checkDecision(decision, name, script, new Random(seed, name));
    });
    assert.deepEqual(stateOf(twin), stateOf(match), 'the same options, seed and moves must give the same game');
    match.apply(moves);
    twin.apply(asStored(moves));
  }
  assert.deepEqual(stateOf(twin), stateOf(match), 'the same options, seed and moves must give the same outcome');
  checkOutcome(game, match);
}

const stateOf = ({ seats, events, pending, outcome }: Match): unknown =>
  asStored({ seats, events, outcome, prompts: pending.map((decision) => decision.messages()) });

function checkDecision(decision: Decision, name: string, script: string | undefined, random: Random): BaseMove {
  assert.equal(decision.messages().at(-1)?.role, 'user', `the prompt of ${name} must end with a user message`);
  const move = script ? decision.scriptedMove(script, random) : decision.randomMove(random);
  assert.ok(move.target === null || Number.isInteger(move.target), `the target of ${name} must be a seat or null`);
  const answer = decision.write(move);
  const read = decision.parse(answer);
  assert.ok('move' in read, `parse must read what write wrote for ${name}: ${answer}`);
  const rewritten = [decision.write(read.move), read.move.target];
  assert.deepEqual(rewritten, [answer, move.target], `parse and write disagree for ${name}`);
  const schema = decision.schema();
  const admitted = !schema || z.fromJSONSchema(schema).safeParse(JSON.parse(answer)).success;
  assert.ok(admitted, `the schema of ${name} refuses ${answer}`);
  for (const junk of JUNK)
    assert.doesNotThrow(() => decision.parse(junk), `parse must not throw on ${JSON.stringify(junk)}`);
  return read.move;
}

function checkOutcome({ sides }: Pick<Game, 'sides'>, { seats, pending, outcome }: Match): void {
  const { winner, rewards, metrics = {} } = outcome as NonNullable<Match['outcome']>;
  assert.equal(pending.length, 0, 'a finished match must have nothing pending');
  const isKnown = ['draw', 'nobody'].includes(winner) || winner.split('+').every((side) => sides.includes(side));
  assert.ok(isKnown, `the winner "${winner}" is not a side, draw or nobody`);
  assert.equal(rewards.length, seats.length, 'each seat needs one reward');
  const numbers = [...rewards, ...Object.values(metrics)];
  assert.ok(numbers.every(Number.isFinite), 'rewards and metrics must be finite numbers');
}
