import { setImmediate } from 'node:timers/promises';
import { range, uniqBy } from 'es-toolkit';
import type { Agent } from '../agents/agent.js';
import { costOfUsages } from '../agents/agent.js';
import { playOut } from '../arena/play.js';
import { rewind } from '../arena/rewind.js';
import { takeTurn } from '../arena/turn.js';
import type { BaseMove, Game } from '../games/game.js';
import { Random } from '../games/random.js';
import { digest } from '../lib/digest.js';
import type { Cost } from '../stage/budget.js';
import { totalCost } from '../stage/budget.js';
import { type WorkTools, withJournalPrefix } from '../stage/performer.js';
import type { GameOutline, StoredTurn } from '../store/games.js';
import type { Row } from '../store/tables.js';
import { evidenceIn, judgeFork } from './fork-test.js';

/** What the other players can observe of a move. Answers with the same effect are played on only once. */
export type EffectOf = (move: BaseMove) => string;

interface Fork {
  id: string;
  rules: Game;
  effectOf: EffectOf;
  game: GameOutline;
  turn: StoredTurn;
  /** Answers the turn again. */
  sampler: Agent;
  /** Play on, in seat order. */
  players: Agent[];
  alternatives: number;
  /** The most rounds. */
  rollouts: number;
  /** Of the prompt that the turn's answer was given to. */
  promptDigest: string;
}

interface Answer {
  move: BaseMove;
  response: string | null;
  memory: string | null;
  other_prompt: boolean;
  rewards: number[];
  /** Of its rollouts. The given answer also bears the draws of the others. */
  costs: Cost[];
}

/**
 * Plays a stored game on from one turn, in rounds of two rollouts: one after the answer that was given (number 0), and
 * one after another answer. It stops as soon as `judgeFork` can. Each rollout has its own seeds, since shared ones can
 * make two equal answers end in opposite ways time after time.
 */
export async function playFork(fork: Fork, tools: WorkTools): Promise<Row<'forks'>[]> {
  const { id, turn } = fork;
  const answers = await drawAnswers(fork, tools);
  for (let round = 0; answers.length > 1 && !judgeFork(evidenceIn(answers), fork.rollouts); round++) {
    for (const index of [0, 1 + (round % (answers.length - 1))]) {
      const answer = answers[index] as Answer;
      answer.rewards.push(await rollOut(fork, answer, `${index}.${round}`, tools));
    }
  }
  const { game_id } = turn;
  return answers.map(({ response, rewards, other_prompt, costs }, answer) => ({
    fork_id: id,
    game_id,
    turn: turn.turn,
    answer,
    response,
    rewards,
    other_prompt,
    ...totalCost(costs),
  }));
}

const seedOf = ({ id }: Fork, name: string): number => new Random(id, name).below(2 ** 47);

/** The answer that was given, and then those of the others that differ in effect, in random order. */
async function drawAnswers(fork: Fork, tools: WorkTools): Promise<Answer[]> {
  const { rules, effectOf, game, turn, sampler } = fork;
  const { match, decision } = await rewind(rules, game, turn.turn);
  const { memory } = game.turns.slice(0, turn.turn - 1).findLast(({ seat }) => seat === turn.seat) ?? {};
  const costs: Cost[] = [];
  const answers: Answer[] = [{ ...turn, move: JSON.parse(turn.move), other_prompt: false, rewards: [], costs }];
  for (const name of range(fork.alternatives).map((draw) => `draw ${draw}`)) {
    const drawTools = withJournalPrefix(tools, name);
    const { move, details } = await takeTurn(decision, sampler, seedOf(fork, name), drawTools, { match, memory });
    const other_prompt = digest(details.messages) !== fork.promptDigest;
    costs.push(costOfUsages([details]));
    if (!details.fallback_reason) answers.push({ ...details, move, other_prompt, rewards: [], costs: [] });
  }
  const [given, ...others] = uniqBy(answers, ({ move }) => effectOf(move));
  // Early draws favour likely answers, and a short fork would then lean on those.
  return [given as Answer, ...new Random(fork.id, 'order').shuffled(others)];
}

async function rollOut(fork: Fork, { move, memory, costs }: Answer, name: string, tools: WorkTools): Promise<number> {
  const { rules, game, turn, players } = fork;
  // Yield to the event loop, or scripted players, which never wait, would block the heartbeat.
  await setImmediate();
  tools.halt.throwIfAborted();
  const { match, simultaneousMoves, decision } = await rewind(rules, game, turn.turn);
  const place = match.pending.indexOf(decision);
  const earlier = game.turns.slice(0, turn.turn - 1 - place + simultaneousMoves.length);
  match.reseed?.(seedOf(fork, `chance ${name}`));
  // The other ballots of a vote were cast without seeing this one, so they stand.
  await match.apply(simultaneousMoves.with(place, move));
  const memories = [...earlier, { seat: turn.seat, memory }];
  const played = await playOut(match, players, seedOf(fork, name), withJournalPrefix(tools, name), memories);
  costs.push(costOfUsages(played.map(({ details }) => details)));
  return match.outcome?.rewards[turn.seat - 1] as number;
}
