import { Agent, fetch } from 'undici';
import { RunStopped } from '../lib/errors.js';
import type { Weights } from './settings.js';

/** Reading a large model's weights from a shared disk may take longer than any usual timeout. */
const dispatcher = new Agent({ headersTimeout: 0 });

/** A running server of a model in training, which is given each policy version in turn. */
export class LiveServer {
  readonly #loaded = new Set<string>();

  constructor(
    private readonly origin: string,
    /** vLLM holds adapters side by side, each under its own name, but full weights only in place of the last. */
    readonly replacesWeights: boolean,
    private readonly signal: AbortSignal,
  ) {}

  /** Afterwards it has these versions, and no others. No request may be under way. */
  async use(versions: Weights[]): Promise<void> {
    for (const name of [...this.#loaded].filter((each) => versions.every((version) => version.name !== each))) {
      if (!this.replacesWeights) await this.#post('/v1/unload_lora_adapter', { lora_name: name });
      this.#loaded.delete(name);
    }
    for (const { name, folder } of versions) {
      if (this.#loaded.has(name)) continue;
      if (this.replacesWeights) await this.#replaceWeights(folder);
      else await this.#post('/v1/load_lora_adapter', { lora_name: name, lora_path: folder });
      this.#loaded.add(name);
    }
  }

  /** vLLM moves its weights to the host's memory, and drops its cache. */
  async sleep(): Promise<void> {
    await this.#post('/sleep?level=1');
  }

  async wake(): Promise<void> {
    await this.#post('/wake_up');
  }

  async #replaceWeights(folder: string): Promise<void> {
    await this.#post('/collective_rpc', { method: 'reload_weights', kwargs: { weights_path: folder } });
    // The name stays, so the prefixes that the last weights computed would be reused.
    if (!JSON.parse(await this.#post('/reset_prefix_cache?reset_running_requests=true')).success)
      throw new Error(`${this.origin} could not clear its cache of prefixes`);
  }

  async #post(route: string, body: object = {}): Promise<string> {
    const { origin, signal } = this;
    const headers = { 'content-type': 'application/json' };
    const response = await fetch(origin + route, {
      method: 'POST',
      headers,
      body: JSON.stringify(body),
      signal,
      dispatcher,
    });
    const text = await response.text();
    if (!response.ok) throw new RunStopped(`${response.url} refused ${JSON.stringify(body)}: ${text.slice(0, 500)}`);
    return text;
  }
}
