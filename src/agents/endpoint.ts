import { EventEmitter, setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type OpenAI from 'openai';
import { InputError, RunStopped } from '../errors.js';
import type { Budget, Cost } from '../runs/budget.js';
import type { Reporter } from '../runs/log.js';
import type { Overflow, Reply, Request, Usage } from './agent.js';
import { clientFor } from './client.js';
import { completion, replyOf, sampleOf } from './completion.js';
import { listedWindow } from './context-window.js';
import { classifyFailure, type Failure } from './failures.js';
import { type Body, RequestBodies, schemaIn } from './request-bodies.js';
import { costOf, type RemoteSpec } from './spec.js';
import { Throttle } from './throttle.js';
import { type Send, senderFor } from './transport.js';

type Sent = { cost: Cost } & ({ reply: Reply } | { failure: Failure });

export interface Caller {
  budget: Pick<Budget, 'spend'>;
  report: Pick<Reporter, 'warn'>;
  /** Aborts calls in flight. */
  signal: AbortSignal;
}

/** For calls outside any run: no budget, and warnings on the console. */
export const OUTSIDE_A_RUN: Caller = {
  budget: { spend: (_atMost, call) => call() },
  report: { warn: (message) => console.warn(message) },
  signal: new AbortController().signal,
};

const BACKOFF_MS = { first: 500, most: 30_000 };

/** A model behind the OpenAI protocol. An outage is waited out here, and never becomes a move. */
export class Endpoint {
  readonly #client: OpenAI;
  readonly #sender: Promise<Send>;
  /** A listener for each call would make the shared signal slow. */
  readonly #inFlight = new Set<EventEmitter>();
  readonly #throttle: Throttle;
  readonly #bodies: RequestBodies;
  #window: number | undefined;

  constructor(
    private readonly name: string,
    private readonly spec: RemoteSpec,
    private readonly context: Caller,
    /** For a model in training: the number of its weights, with which every call's tokens are recorded. */
    private readonly recordedAs?: number,
  ) {
    this.#bodies = new RequestBodies(spec, recordedAs !== undefined);
    this.#client = clientFor(name, spec);
    this.#sender = senderFor(this.#client, spec.model);
    // A key that cannot be a header is reported by the first call.
    this.#sender.catch(() => {});
    setMaxListeners(0, context.signal);
    context.signal.addEventListener('abort', () => {
      for (const call of this.#inFlight) call.emit('abort');
    });
    this.#throttle = Throttle.of(this.#client.baseURL, spec);
  }

  async complete(request: Request): Promise<Reply> {
    let giveUpAt: number | undefined;
    for (let outages = 0; ; ) {
      const body = this.#bodies.of(request);
      const bytes = Buffer.from(JSON.stringify(body));
      // A token is at least one byte.
      const atMost = costOf(this.spec, bytes.length, this.spec.max_tokens);
      const sent = await this.#throttle.admit(request.halt, () =>
        this.context.budget.spend(atMost, () => this.#send(body, bytes, atMost)),
      );
      if ('reply' in sent) return (await this.#silentOverflow(sent.reply, body)) ?? sent.reply;

      const { failure } = sent;
      if (failure.kind === 'filtered') {
        return {
          status: 'filtered',
          usage: { model: body.model, prompt_tokens: null, completion_tokens: null, latency_ms: 0, dollars: null },
        };
      }
      if (failure.kind === 'overflow') {
        const { window, promptTokens } = failure;
        return { status: 'overflow', window, prompt_tokens: promptTokens, max_tokens: this.spec.max_tokens };
      }
      if (failure.kind === 'unsupported' && this.#doWithout(failure.parameter, body)) continue;
      if (failure.kind !== 'outage') {
        // A run keeps its config, so resuming can get past a wrong key but not a wrong model or setting.
        const message = this.#about(`refused a request: ${failure.cause}`);
        throw failure.kind === 'denied' ? new RunStopped(message) : new InputError(message);
      }

      giveUpAt ??= Date.now() + this.spec.retry_for_s * 1000;
      const backoff = Math.min(BACKOFF_MS.first * 2 ** outages++, BACKOFF_MS.most) * (0.75 + Math.random() / 4);
      const wait = Math.max(failure.retryAfterMs ?? 0, backoff);
      if (Date.now() + wait > giveUpAt) {
        throw new RunStopped(
          this.#about(`gave no answer within retry_for_s, ${this.spec.retry_for_s} s (${failure.cause}).`),
        );
      }
      this.context.report.warn(this.#about(`is not answering (${failure.cause}); retrying.`));
      await sleep(wait, undefined, { signal: request.halt }).catch(() => {});
    }
  }

  /** vLLM does not refuse a prompt that leaves less than max_tokens of the context. It cuts the answer off there. */
  async #silentOverflow(reply: Reply, body: Body): Promise<Overflow | undefined> {
    if (reply.status !== 'answered' || !reply.cut_short) return undefined;
    const { prompt_tokens, completion_tokens } = reply.usage ?? {};
    const max_tokens = body.max_completion_tokens ?? body.max_tokens ?? 0;
    if (!prompt_tokens || (completion_tokens ?? Infinity) >= max_tokens) return undefined;
    // Others stop early at a limit of their own, which a shorter prompt would not lift.
    this.#window ??= await listedWindow(this.#client, body.model);
    if (!this.#window || prompt_tokens + (completion_tokens ?? 0) < this.#window) return undefined;
    return { status: 'overflow', window: this.#window, prompt_tokens, max_tokens };
  }

  #doWithout(parameter: string, body: Body): boolean {
    if (!this.#bodies.leaveOut(parameter, body)) return false;
    const instead = parameter === 'max_tokens' ? 'max_completion_tokens is sent instead' : 'its own default applies';
    this.context.report.warn(this.#about(`does not take ${parameter}: ${instead}.`));
    return true;
  }

  async #send(body: Body, bytes: Buffer, atMost: Cost): Promise<Sent> {
    const { signal } = this.context;
    const send = await this.#sender.catch(() => {
      throw new RunStopped(`The key of agent "${this.name}" has characters that no key has: copy it again.`);
    });
    signal.throwIfAborted();
    const call = new EventEmitter();
    let late = false;
    const timer = setTimeout(() => {
      late = true;
      call.emit('abort');
    }, this.spec.timeout_s * 1000);
    this.#inFlight.add(call);
    const startedAt = performance.now();
    try {
      const response = completion.safeParse(await send(bytes, call));
      if (!response.success) throw new Error('its reply is not a chat completion');
      const { model, usage: tokens } = response.data;
      const counted =
        typeof tokens?.prompt_tokens === 'number'
          ? costOf(this.spec, tokens.prompt_tokens, tokens.completion_tokens ?? 0)
          : undefined;
      const usage: Usage = {
        model: model ?? body.model,
        prompt_tokens: tokens?.prompt_tokens ?? null,
        completion_tokens: tokens?.completion_tokens ?? null,
        latency_ms: Math.round(performance.now() - startedAt),
        dollars: counted && this.spec.price ? counted.dollars : null,
      };
      const sample =
        this.recordedAs === undefined
          ? undefined
          : sampleOf(response.data, { weights: this.recordedAs, schema: schemaIn(body) });
      return { cost: counted ?? atMost, reply: replyOf(response.data, usage, sample) };
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof InputError) throw error;
      const failure = classifyFailure(late ? new Error(`timed out after ${this.spec.timeout_s} s`) : error);
      return { cost: failure.unbilled ? { tokens: 0, dollars: 0 } : atMost, failure };
    } finally {
      clearTimeout(timer);
      this.#inFlight.delete(call);
    }
  }

  /** Providers quote the key that they refuse. */
  #about(news: string): string {
    const message = `Agent "${this.name}" at ${this.#client.baseURL} ${news}`;
    return (this.spec.api_key_env ? message.replaceAll(this.#client.apiKey as string, '[key]') : message).slice(
      0,
      1000,
    );
  }
}
