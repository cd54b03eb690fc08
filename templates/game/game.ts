// Two players take turns to take 1 to 3 stones from a pile, and whoever takes the last one wins.
import {
  type BaseEvent,
  type BaseMove,
  type Briefing,
  type Decision,
  type Game,
  jsonAnswer,
  jsonObjectIn,
  type Match,
  type Outcome,
  Random,
  z,
} from 'makto';

const RULES = 'Take 1 to 3 stones in turn. Whoever takes the last one wins. Answer as {"take": "2"}.';
const SIDES = ['first', 'second'];

/** What a config's `game` section may say. */
const settings = z.strictObject({ most_stones: z.int().min(8).max(99).default(9) });

/** One task. The episodes of a GRPO group share it. */
interface Task {
  stones: number;
}

interface Move extends BaseMove {
  take: number;
}

type Event = BaseEvent & { seat: number; take: number; left: number };

function decisionFor(seat: number, turn: number, stones: number): Decision<Move> {
  const legal = [1, 2, 3].filter((take) => take <= stones);
  const taking = (take: number): Move => ({ target: null, take });
  return {
    seat,
    phase: `turn_${turn}`,
    kind: 'action',
    day: turn,
    sheddable: 0,
    messages: () => [
      { role: 'system', content: RULES },
      { role: 'user', content: `Stones left: ${stones}` },
    ],
    schema: () => ({
      type: 'object',
      properties: { take: { type: 'string', enum: legal.map(String) } },
      required: ['take'],
      additionalProperties: false,
    }),
    parse(answer) {
      const take = legal.find((count) => String(count) === String(jsonObjectIn(answer)?.take));
      return take ? { move: taking(take) } : { problem: `take must be one of ${legal.join(', ')}` };
    },
    write: ({ take }) => jsonAnswer([['take', String(take)]]),
    randomMove: (random) => taking(random.pick(legal)),
    // Leaving a multiple of four wins.
    scriptedMove: (_script, random) => taking(stones % 4 || random.pick(legal)),
  };
}

class Pile implements Match<Move, Event> {
  readonly seats = SIDES.map((side, index) => ({ seat: index + 1, role: 'player', side }));
  readonly events: Event[] = [];
  pending: Decision<Move>[];
  outcome: Outcome | undefined;

  constructor(private stones: number) {
    this.pending = [decisionFor(1, 1, stones)];
  }

  apply(moves: readonly Move[]): void {
    const { take } = moves[0] as Move;
    const seat = 1 + (this.events.length % 2);
    this.stones -= take;
    this.events.push({ type: 'take', audience: 'all', seat, take, left: this.stones });
    this.pending = this.stones > 0 ? [decisionFor(3 - seat, this.events.length + 1, this.stones)] : [];
    if (this.stones === 0)
      this.outcome = {
        winner: SIDES[seat - 1] as string,
        rewards: this.seats.map((each) => Number(each.seat === seat)),
      };
  }

  /** For a person who takes a seat. */
  briefing(seat: number): Briefing {
    const form = {
      question: `Stones left: ${this.stones}. How many do you take?`,
      choices: ['1', '2', '3'].slice(0, this.stones),
      answerWith: (text: string) => jsonAnswer([['take', text]]),
    };
    return {
      rules: RULES,
      story: this.events.map((event) => `Seat ${event.seat} took ${event.take}.`),
      form: this.pending[0]?.seat === seat ? form : undefined,
    };
  }
}

const game: Game<z.infer<typeof settings>, Task, Pile> = {
  name: 'my-game',
  version: 1,
  settings,
  sides: SIDES,
  scripts: ['sensible'],
  // These few piles are both trained and tested on. With more tasks, keep some for when `heldOut` is true.
  draw: ({ most_stones }, { seed, index }) => ({ stones: 5 + new Random(seed, index).below(most_stones - 4) }),
  describe: () => ({ board: 'my-game', language: 'en', wording: 'my-game' }),
  start: ({ stones }) => new Pile(stones),
};

export default game;
