import PQueue from 'p-queue';
import type { PythonSettings } from '../../runtime/hosted-python.js';
import { isPython, type OwnModule } from '../../runtime/own-module.js';
import { systemPython } from '../../runtime/python.js';
import type { Runner } from './agent.js';
import { exportedAgent } from './agent.js';
import { PythonAgent } from './python.js';

/** The loaded code of some agents, in either language. */
export class Programs implements Disposable {
  readonly #loaded = new Map<string, Runner>();
  readonly #processes: PythonAgent[] = [];
  readonly #retries: PQueue;

  constructor(private readonly python: PythonSettings) {
    this.#retries = new PQueue({ concurrency: python.processes });
  }

  async load(module: OwnModule): Promise<void> {
    if (this.#loaded.has(module.revision)) return;
    const runner = isPython(module.files[0]?.file as string) ? await this.#inPython(module) : inThisProcess(module);
    this.#loaded.set(module.revision, runner);
  }

  of({ revision }: OwnModule): Runner {
    return this.#loaded.get(revision) as Runner;
  }

  [Symbol.dispose](): void {
    for (const agent of this.#processes) agent[Symbol.dispose]();
  }

  async #inPython(module: OwnModule): Promise<Runner> {
    const python = this.python.interpreter ?? (await systemPython());
    const shared = new PythonAgent(python, module);
    this.#processes.push(shared);
    await shared.load();
    return {
      play: (turn, timedOut) => shared.play(turn, timedOut),
      alone: (attempt) =>
        this.#retries.add(async () => {
          using own = new PythonAgent(python, module);
          await own.load();
          return await attempt((turn, timedOut) => own.play(turn, timedOut));
        }),
    };
  }
}

function inThisProcess(module: OwnModule): Runner {
  const agent = exportedAgent(module);
  return { play: (turn) => agent(turn) };
}
