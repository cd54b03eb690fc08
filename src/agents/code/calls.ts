import { z } from 'zod';
import type { JsonSchema, Message } from '../../games/game.js';
import { Random } from '../../games/random.js';
import { digest } from '../../lib/digest.js';
import { validate } from '../../lib/validate.js';
import type { Answer, Reply, Request, Situation, Usage } from '../agent.js';
import type { Endpoint } from '../endpoint.js';
import { withoutSystemRole } from '../request-bodies.js';

/** More than this in one attempt at a turn is taken for a loop that would never end. */
const MOST_CALLS = 1000;

const question = z.object({
  prompt: z.array(z.object({ role: z.enum(['system', 'user', 'assistant']), content: z.string() })).min(1),
  schema: z.looseObject({}).nullish(),
});

/** The model calls of one attempt at a turn. Each is journalled under its prompt, so their order does not matter. */
export class Calls {
  readonly answered: { messages: Message[]; schema: JsonSchema | undefined; answer: Answer }[] = [];
  readonly usages: Usage[] = [];
  /** What ends the turn whatever its code does about it: a refusal, an overflow, or the run's being stopped. */
  ending: { reply: Reply } | { error: unknown } | undefined;
  /** Aborted once the code has made too many calls. */
  readonly overrun = new AbortController();
  readonly #asked = new Map<string, number>();
  readonly #replies = new Map<string, Promise<string | undefined>>();
  readonly #inFlight = new Set<Promise<unknown>>();
  #count = 0;
  #closed = false;
  #activeAt = Date.now();

  constructor(
    private readonly endpoint: Endpoint | undefined,
    private readonly request: Request,
    private readonly journal: Situation['journal'],
  ) {}

  /** The code starts, or starts again. What it has asked before is then answered as before. */
  begin(): void {
    this.#asked.clear();
    this.#count = 0;
    this.#activeAt = Date.now();
  }

  /** How long the code has run by itself since a call last ended. */
  get idleMs(): number {
    return this.#inFlight.size > 0 ? 0 : Date.now() - this.#activeAt;
  }

  async ask(given: unknown, givenSchema?: unknown): Promise<string> {
    if (++this.#count > MOST_CALLS) {
      this.overrun.abort(new Error(`it made over ${MOST_CALLS} calls in one turn`));
      // A loop that catches every error would otherwise spin for ever, and block this whole process.
      return new Promise(() => {});
    }
    if (this.ending || this.#closed) throw new Error('The turn has ended');
    if (!this.endpoint) throw new Error('It has no model to ask: set code on an agent that is a model');

    const messages = typeof given === 'string' ? [{ role: 'user', content: given }] : given;
    const { prompt, schema } = validate(question, { prompt: messages, schema: givenSchema }, 'ask');
    const call = this.#replyTo(this.endpoint, prompt, schema ?? undefined).catch((error) => {
      this.ending = { error };
    });
    this.#inFlight.add(call);
    const text = await call;
    this.#inFlight.delete(call);
    this.#activeAt = Date.now();
    if (text === undefined) throw new Error('The turn has ended');
    return text;
  }

  /** Calls in flight are paid for, so they must reach the journal. */
  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all(this.#inFlight);
  }

  #replyTo(endpoint: Endpoint, messages: Message[], schema: JsonSchema | undefined): Promise<string | undefined> {
    const name = digest(messages, schema);
    const times = this.#asked.get(name) ?? 0;
    this.#asked.set(name, times + 1);
    const key = `${name}.${times}`;
    const reply = this.#replies.get(key) ?? this.#send(endpoint, key, messages, schema);
    this.#replies.set(key, reply);
    return reply;
  }

  async #send(
    endpoint: Endpoint,
    key: string,
    messages: Message[],
    schema: JsonSchema | undefined,
  ): Promise<string | undefined> {
    const seed = new Random(this.request.seed, key).below(2 ** 31);
    const reply = await this.journal.once(key, () => endpoint.complete({ ...this.request, messages, schema, seed }));
    // The user may give the model a larger context and try this game again.
    if (reply.status === 'overflow') await this.journal.forget(key);
    else if (reply.usage) this.usages.push(reply.usage);
    if (reply.status !== 'answered') {
      this.ending ??= { reply };
      return undefined;
    }
    this.answered.push({
      messages: reply.system_joined ? withoutSystemRole(messages) : messages,
      schema,
      answer: reply,
    });
    return reply.text;
  }
}
