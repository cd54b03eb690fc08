import { CodeFailed, InputError } from '../lib/errors.js';
import { HostedPython } from '../runtime/hosted-python.js';
import type { OwnModule } from '../runtime/own-module.js';
import type { Setup } from './settings.js';

type Reply = { result: unknown } | { error: string };

interface Request {
  message: { call: string };
  resolve(result: unknown): void;
  reject(error: Error): void;
}

export interface Hosting {
  setup: Setup;
  python(): Promise<string>;
  timeout_s: number;
  module?: OwnModule;
}

/**
 * One Python process that holds many games, and answers requests in order. If it ends, the request that it was at
 * fails, and the others go to a new process.
 */
export class EnvironmentHost {
  #process: HostedPython<Reply> | undefined;
  #unanswered: Request[] = [];

  constructor(private readonly hosting: Hosting) {}

  async call<Result>(call: string, parameters: object): Promise<Result> {
    const python = await this.hosting.python();
    return new Promise((resolve, reject) => this.#send(python, { message: { call, ...parameters }, resolve, reject }));
  }

  /** The process ends once it has answered. A later call starts another. */
  stop(): void {
    this.#process?.end();
  }

  #send(python: string, request: Request): void {
    if (!this.#process || this.#process.ended) this.#start(python);
    const process = this.#process as HostedPython<Reply>;
    this.#unanswered.push(request);
    process.busy = true;
    process.send(request.message);
  }

  #start(python: string): void {
    const { setup, timeout_s, module } = this.hosting;
    const launch = { python, program: 'environments', args: [JSON.stringify(setup), String(timeout_s)], module };
    const unanswered: Request[] = [];
    const failAll = (error: Error): void => {
      process.end();
      for (const { reject } of unanswered.splice(0)) reject(new InputError(error.message));
    };
    const process = new HostedPython<Reply>(launch, {
      onMessage: (reply) => {
        const request = unanswered.shift();
        process.busy = unanswered.length > 0;
        if ('result' in reply) request?.resolve(reply.result);
        else request?.reject(new CodeFailed(`${setup.name}: ${reply.error}`));
      },
      onExit: (output) => {
        unanswered.shift()?.reject(new CodeFailed(`${setup.name} ${causeIn(output, timeout_s)}`));
        for (const request of unanswered.splice(0)) {
          try {
            this.#send(python, request);
          } catch (error) {
            request.reject(error as Error);
          }
        }
      },
    });
    [this.#process, this.#unanswered] = [process, unanswered];
    this.#send(python, { message: { call: 'load' }, resolve: () => {}, reject: failAll });
  }
}

function causeIn(output: string, timeout_s: number): string {
  const [, place] = /Timeout \([\d:.]+\)!\n.*\n\s*File (.*)/.exec(output) ?? [];
  if (place) return `hung for over python.timeout_s, ${timeout_s} s, at ${place}`;
  return `ended its Python process: ${output.split('\n').slice(-3).join(' ').slice(-400)}`;
}
