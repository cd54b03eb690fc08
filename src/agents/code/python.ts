import { omitBy } from 'es-toolkit';
import { InputError, messageOf } from '../../lib/errors.js';
import { HostedPython } from '../../runtime/hosted-python.js';
import type { OwnModule } from '../../runtime/own-module.js';
import { Disturbed } from './agent.js';
import type { Turn } from './turn.js';

type Message = { id?: number } & (
  | { call: number; method: 'ask' | 'problemWith' | 'randomAnswer'; arguments: [never] }
  | { answer: string; memory: Turn['memory'] }
  | { error?: string }
);

interface Playing {
  turn: Turn;
  resolve(answer: string): void;
  reject(error: Error): void;
}

/** A user's Python module, all of whose turns are played in one process. */
export class PythonAgent implements Disposable {
  #running: { process: HostedPython<Message>; loaded: Promise<void>; turns: Map<number, Playing> } | undefined;
  #turns = 0;

  constructor(
    private readonly python: string,
    private readonly module: OwnModule,
  ) {}

  /** Throws if the module cannot be loaded. */
  async load(): Promise<void> {
    await this.#started().loaded;
  }

  async play(turn: Turn, timedOut: AbortSignal): Promise<string> {
    const { process, loaded, turns } = this.#started();
    // A thread cannot be stopped by itself.
    timedOut.addEventListener('abort', () => process.kill());
    await loaded;
    if (process.ended) throw new Disturbed('its Python process ended');
    const id = ++this.#turns;
    const given = omitBy(turn, (value, key) => typeof value === 'function' || key === 'random');
    return new Promise((resolve, reject) => {
      turns.set(id, { turn, resolve, reject });
      process.busy = true;
      process.send({ id, turn: { ...given, schema: turn.schema ?? null, seed: turn.random.below(2 ** 32) } });
    });
  }

  [Symbol.dispose](): void {
    this.#running?.process.kill();
  }

  #started() {
    if (this.#running && !this.#running.process.ended) return this.#running;

    const file = this.module.files[0]?.file as string;
    const turns = new Map<number, Playing>();
    let settle: (failure?: string) => void = () => {};
    const loaded = new Promise<void>((resolve, reject) => {
      settle = (failure) => (failure ? reject(new InputError(`${file}: ${failure}`)) : resolve());
    });
    const process = new HostedPython<Message>(
      { python: this.python, program: 'agent', args: [file], module: this.module },
      {
        onMessage(message) {
          if (message.id === undefined) return settle('error' in message ? message.error : undefined);
          const playing = turns.get(message.id);
          if ('method' in message) return void serve(playing?.turn, message).then((reply) => process.send(reply));
          turns.delete(message.id);
          process.busy = turns.size > 0;
          if (!('answer' in message)) return playing?.reject(new Error(message.error));
          if (playing) playing.turn.memory = message.memory;
          playing?.resolve(message.answer);
        },
        onExit(output) {
          const cause = `its Python process ended: ${output.slice(-400)}`;
          settle(cause);
          for (const { reject } of turns.values()) reject(new Disturbed(cause));
        },
      },
    );
    this.#running = { process, loaded, turns };
    return this.#running;
  }
}

async function serve(turn: Turn | undefined, { call, method, arguments: given }: Extract<Message, { call: number }>) {
  try {
    if (!turn) throw new Error('The turn has ended');
    return { call, result: (await turn[method](...given)) ?? null };
  } catch (error) {
    return { call, error: messageOf(error) };
  }
}
