import type { PythonSettings } from '../../runtime/hosted-python.js';
import { isPython, type OwnModule } from '../../runtime/own-module.js';
import { systemPython } from '../../runtime/python.js';
import { exportedAgent } from './agent.js';
import { PythonAgent } from './python.js';
import type { CodeAgent } from './turn.js';

/** The loaded code of some agents, in either language. */
export class Programs implements Disposable {
  readonly #loaded = new Map<string, CodeAgent>();
  readonly #processes: PythonAgent[] = [];

  constructor(private readonly python: PythonSettings) {}

  async load(module: OwnModule): Promise<void> {
    if (this.#loaded.has(module.revision)) return;
    if (!isPython(module.files[0]?.file as string))
      return void this.#loaded.set(module.revision, exportedAgent(module));
    const agent = new PythonAgent(this.python.interpreter ?? (await systemPython()), module);
    this.#processes.push(agent);
    await agent.load();
    this.#loaded.set(module.revision, (turn) => agent.play(turn));
  }

  of({ revision }: OwnModule): CodeAgent {
    return this.#loaded.get(revision) as CodeAgent;
  }

  [Symbol.dispose](): void {
    for (const agent of this.#processes) agent[Symbol.dispose]();
  }
}
