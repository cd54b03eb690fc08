import { CodeFailed } from '../lib/errors.js';
import type { EnvironmentHost } from './host.js';

export interface Turn {
  /** From 0, as environments count. */
  player: number;
  observation: string;
  /** The legal actions if `exhaustive`, and otherwise examples. */
  actions: string[];
  exhaustive: boolean;
  /** Where the observation goes in the player's last prompt. */
  placing: 'new_message' | 'continuation' | 'replacement';
}

export interface Ending {
  rewards: number[];
  /** What each player is told last. */
  observations: string[];
  /** For a game of one player: whether that player won. */
  solved: boolean;
  reason: string;
}

export type View = ({ turn: Turn } | { ending: Ending }) & {
  roles: string[];
  /** Of all that the game has shown so far. */
  checksum: string;
};

let instances = 0;

/** One game in a host. Its seed and actions are kept here, so it outlives the host's process. */
export class Instance {
  readonly #match = ++instances;
  readonly #actions: { text: string; new_seed: number | null }[] = [];
  #checksum = '';

  constructor(
    private readonly name: string,
    private readonly host: EnvironmentHost,
    private readonly seed: number,
  ) {}

  async reset(): Promise<View> {
    const view = await this.#play();
    this.#checksum = view.checksum;
    return view;
  }

  /** A game that has ended is played once more, since resuming, forks and SFT rows all rest on its replaying. */
  async step(text: string, new_seed: number | null): Promise<View> {
    const action = { text, new_seed };
    const view = await this.#call<View>('step', { action });
    this.#actions.push(action);
    this.#checksum = view.checksum;
    if ('ending' in view) await this.#replay();
    return view;
  }

  async randomAction(seed: number): Promise<string> {
    return (await this.#call<{ action: string }>('random_action', { seed })).action;
  }

  async #call<Result>(call: string, parameters: object): Promise<Result> {
    for (; ; await this.#replay()) {
      const result = await this.host.call<Result | null>(call, { match: this.#match, ...parameters });
      if (result) return result;
    }
  }

  #play(): Promise<View> {
    return this.host.call('play', { match: this.#match, seed: this.seed, actions: this.#actions });
  }

  async #replay(): Promise<void> {
    if ((await this.#play()).checksum === this.#checksum) return;
    throw new CodeFailed(
      `${this.name} does not replay: the same seed and actions gave another game. ` +
        'It may use an unseeded generator, the clock, or state that its games share.',
    );
  }
}
