import type { BaseEvent, Briefing, Decision, Match, Message, Outcome, Seat } from '../games/game.js';
import { CodeFailed } from '../lib/errors.js';
import { defused, type Move, moveOf, parseAction } from './actions.js';
import type { Ending, Instance, Turn, View } from './instance.js';

const LONGEST_GAME = 5000;

type Event = BaseEvent & { type: 'observation' | 'action' | 'end'; seat?: number; text: string };

/** A game of a Python environment. Each seat is a side of its own, and sees only its observations and its actions. */
export class EnvironmentMatch implements Match<Move, Event> {
  seats: Seat[];
  readonly events: Event[] = [];
  pending: Decision<Move>[] = [];
  outcome: Outcome | undefined;
  /** By seat, the conversation so far. */
  readonly #prompts = new Map<number, Message[]>();
  #turn: Turn | undefined;
  #turns = 0;
  #newSeed: number | null = null;

  constructor(
    private readonly name: string,
    sides: readonly string[],
    private readonly instance: Instance,
  ) {
    this.seats = sides.map((side, index) => ({ seat: index + 1, role: 'player', side }));
  }

  async begin(): Promise<void> {
    const view = await this.instance.reset();
    this.seats = this.seats.map((seat, index) => ({ ...seat, role: view.roles[index] ?? seat.role }));
    this.#show(view);
  }

  async apply(moves: readonly Move[]): Promise<void> {
    const [{ seat }, { action }] = [this.pending[0] as Decision, moves[0] as Move];
    this.events.push({ type: 'action', audience: [seat], seat, text: action });
    this.#prompts.set(seat, [...(this.#prompts.get(seat) ?? []), { role: 'assistant', content: action }]);
    const newSeed = this.#newSeed;
    this.#newSeed = null;
    this.#show(await this.instance.step(action, newSeed));
  }

  reseed(seed: number): void {
    this.#newSeed = seed % 2 ** 32;
  }

  briefing(seat: number): Briefing {
    const own = this.events.filter(({ audience }) => audience === 'all' || audience.includes(seat));
    const form = {
      question: 'What do you do?',
      choices: this.#turn?.exhaustive ? this.#turn.actions : null,
      answerWith: (text: string) => text,
    };
    return {
      rules: `${this.name} explains its rules on your first turn.`,
      story: own.map(({ type, text }) => (type === 'action' ? `You: ${text}` : text)),
      form: this.pending[0]?.seat === seat ? form : undefined,
    };
  }

  #show(view: View): void {
    this.#turn = 'turn' in view ? view.turn : undefined;
    if ('ending' in view) this.#end(view.ending);
    else if (++this.#turns > LONGEST_GAME) throw new CodeFailed(`${this.name} did not end in ${LONGEST_GAME} turns`);
    else this.pending = [this.#decisionFor(view.turn, this.#observe(view.turn))];
  }

  /** Records what is new to a player, and returns the prompt. */
  #observe({ player, observation: given, placing }: Turn): Message[] {
    const seat = player + 1;
    const others = this.events
      .filter((event) => event.type === 'action' && event.seat !== seat)
      .map(({ text }) => text);
    const observation = others.length > 0 ? defused(given, others) : given;
    this.events.push({ type: 'observation', audience: [seat], seat, text: observation.trim() });
    const earlier = this.#prompts.get(seat) ?? [];
    const content = placing === 'continuation' ? earlier[0]?.content + observation : observation;
    const prompt: Message[] = [...(placing === 'new_message' ? earlier : []), { role: 'user', content }];
    this.#prompts.set(seat, prompt);
    return prompt;
  }

  #decisionFor({ player, actions, exhaustive }: Turn, prompt: Message[]): Decision<Move> {
    return {
      seat: player + 1,
      phase: `turn_${this.#turns}`,
      kind: 'action',
      day: this.#turns,
      sheddable: 0,
      messages: () => prompt,
      schema: () => undefined,
      parse: parseAction,
      write: ({ action }) => action,
      randomMove: (random) => moveOf(random.pick(actions)),
      findLegalMove: exhaustive
        ? undefined
        : async (random) => moveOf(await this.instance.randomAction(random.below(2 ** 32))),
      scriptedMove(script) {
        throw new RangeError(`A Python environment has no script "${script}"`);
      },
    };
  }

  #end({ rewards, observations, solved, reason }: Ending): void {
    for (const [index, text] of observations.entries())
      if (text) this.events.push({ type: 'observation', audience: [index + 1], seat: index + 1, text });
    if (reason) this.events.push({ type: 'end', audience: 'all', text: reason });
    this.pending = [];
    this.outcome = { winner: winnerOf(this.seats, rewards, solved), rewards };
  }
}

/** Whoever has the most reward wins. Equal rewards are a draw, unless they are penalties. */
function winnerOf(seats: Seat[], rewards: number[], solved: boolean): string {
  const most = Math.max(...rewards);
  const winners = seats.filter((_, index) => rewards[index] === most).map(({ side }) => side);
  if (seats.length === 1) return solved ? winners.join() : 'nobody';
  if (winners.length < seats.length) return winners.join('+');
  return most < 0 ? 'nobody' : 'draw';
}
