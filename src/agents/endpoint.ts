import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { digest } from '../lib/digest.js';
import { InputError, RunStopped } from '../lib/errors.js';
import { type Budget, NOTHING } from '../stage/budget.js';
import type { Reporter } from '../stage/log.js';
import type { Workspace } from '../store/workspace.js';
import type { Agent, Prompt, Reply, Request } from './agent.js';
import { answerLimitOf, sizeOf } from './billing.js';
import { type Call, ChatClient } from './call.js';
import type { Failure } from './failures.js';
import { extraBodyOf } from './keys.js';
import { providerAt } from './providers.js';
import { type RateLimiter, rateLimiterFor } from './rate-limiter.js';
import { type Body, RequestBodies, type Unsupported } from './request-bodies.js';
import { costOf, type RemoteSpec } from './spec.js';
import { Transport } from './transport.js';

export interface EndpointContext {
  runId?: string;
  /** Its workers share each endpoint's limits. */
  workspace?: Workspace;
  budget: Pick<Budget, 'spend'>;
  report: Pick<Reporter, 'warn'>;
  /** Aborts calls in flight. */
  signal: AbortSignal;
  /** Some turns of the game, for finding out whether the server refuses all of them. */
  sampleTurns?(): Promise<Prompt[]>;
}

/** For calls outside any run: no budget, and warnings on the console. */
export const OUTSIDE_A_RUN: EndpointContext = {
  budget: { spend: (_agent, atMost, call) => call(atMost(NOTHING)) },
  report: { warn: (message) => console.warn(message) },
  signal: new AbortController().signal,
};

/** The server did not answer within `retry_for_s`. */
export class Outage extends RunStopped {}

const BACKOFF_MS = { first: 500, most: 30_000 };
/** After this many server errors in a row, the request is blamed rather than an outage, if other requests are answered. */
const CRASHES = 4;

/** Cached by run and agent, so that a later stage need not discover it again. */
const unsupportedBy = new LRUCache<string, Unsupported>({ max: 1024 });

/** A model behind the OpenAI protocol. It retries during an outage, and a refused request fails only its own turn. */
export class Endpoint {
  readonly #address: URL;
  readonly #client: ChatClient;
  readonly #rateLimiter: RateLimiter;
  readonly #bodies: RequestBodies;
  readonly #identity: string;
  readonly #thinkingTokens: number | undefined;
  readonly #warned = new Set<string>();
  #callsTools = false;
  #lastAnswered: Prompt | undefined;
  #control: Promise<boolean> | undefined;

  constructor(
    private readonly name: string,
    private readonly spec: RemoteSpec,
    private readonly context: EndpointContext,
    /** For a model in training: its policy version, with which every call's tokens are recorded. */
    recordedVersion?: number,
  ) {
    const transport = new Transport(name, spec);
    const { body, thinkingTokens } = providerAt(transport.address);
    this.#address = transport.address;
    this.#thinkingTokens = thinkingTokens;
    this.#identity = digest(this.#address.href, spec.model, name);
    this.#client = new ChatClient(spec, transport, context.signal, recordedVersion);
    this.#rateLimiter = rateLimiterFor(this.#address.href, spec, context.workspace?.path('tmp'));
    const unsupported = new Set(context.runId ? unsupportedBy.get(context.runId + this.#identity) : []);
    const extra = { ...body, ...extraBodyOf(name, spec) };
    this.#bodies = new RequestBodies(spec, extra, recordedVersion !== undefined, unsupported);
  }

  async complete(request: Request): Promise<Reply> {
    const { call, body } = await this.#untilServed(request);
    const joined = body.messages[0]?.role !== request.messages[0]?.role && { system_joined: true };
    if ('answer' in call) {
      this.#lastAnswered = request;
      this.#bodies.answered(body);
      if (body.tools) this.#checkToolUse(call, request, body);
      return { ...call.answer, ...joined };
    }
    const { failure, usage } = call;
    switch (failure.kind) {
      case 'unusable':
        return { status: 'answered', text: '', problem: failure.cause, usage, ...joined };
      case 'overflow': {
        const { window = null, promptTokens: prompt_tokens = null } = failure;
        this.#warnOnce(failure, `found a prompt too long (${failure.cause}).`);
        return { status: 'overflow', cause: failure.cause, window, prompt_tokens, max_tokens: answerLimitOf(body) };
      }
      case 'filtered':
        this.#warnOnce(failure, `filtered a request (${failure.cause}).`);
        return { status: 'filtered', cause: failure.cause, usage };
      default:
        if (failure.kind !== 'outage' && !(await this.#concernsOnlyThis(failure, request)))
          throw this.#refusal(failure);
        this.#warnOnce(failure, `refused one request, and answers others (${failure.cause}).`);
        return { status: 'refused', cause: failure.cause, usage };
    }
  }

  /** Sends a request, retrying after an outage, or after dropping something that the server does not support. */
  async #untilServed(request: Request, isControl = false): Promise<{ call: Call; body: Body }> {
    let giveUpAt: number | undefined;
    let [outages, crashes, lastTry] = [0, 0, false];
    for (;;) {
      const known = this.#bodies.unsupported.size;
      const body = this.#bodies.of(request);
      const call = await this.#send(body, request.halt);
      if ('answer' in call) return { call, body };
      const { failure } = call;
      if (failure.kind !== 'outage') {
        if (['filtered', 'unusable', 'overflow', 'denied'].includes(failure.kind)) return { call, body };
        // Another call may have dropped the same unsupported feature meanwhile.
        if (this.#bodies.unsupported.size > known || this.#dropUnsupported(failure, request, body)) continue;
        return { call, body };
      }

      crashes = failure.crashed ? crashes + 1 : 0;
      giveUpAt ??= Date.now() + this.spec.retry_for_s * 1000;
      const backoff = Math.min(BACKOFF_MS.first * 2 ** outages++, BACKOFF_MS.most) * (0.75 + Math.random() / 4);
      const wait = Math.max(failure.retryAfterMs ?? 0, backoff);
      if (lastTry && crashes > 0) return { call, body };
      if (Date.now() + wait <= giveUpAt) {
        this.#warnOnce(failure, `is not answering (${failure.cause}); retrying.`);
        await sleep(wait, undefined, { signal: request.halt }).catch(() => {});
        continue;
      }
      lastTry = !isControl && crashes >= CRASHES && (await this.#answersOthers(request));
      if (!lastTry)
        throw new Outage(
          this.#about(`gave no answer within retry_for_s, ${this.spec.retry_for_s} s (${failure.cause}).`),
        );
    }
  }

  #send(body: Body, halt: AbortSignal): Promise<Call> {
    halt.throwIfAborted();
    const bytes = Buffer.from(JSON.stringify(body));
    const size = sizeOf(body, bytes.length, this.#thinkingTokens);
    return this.#rateLimiter(halt, () =>
      this.context.budget.spend(
        this.#identity,
        (margin) => {
          const { tokens, dollars } = costOf(this.spec, size.input, size.output + margin.tokens);
          return { tokens, dollars: dollars + margin.dollars, isPriced: this.spec.price !== undefined };
        },
        (reserved) => this.#client.send(body, bytes, size, reserved),
        halt,
      ),
    );
  }

  /** llama.cpp drops the tools of a model whose template has none, and lets it write free text. */
  #checkToolUse({ answer, calledTool }: Extract<Call, { answer: unknown }>, request: Request, body: Body): void {
    this.#callsTools ||= calledTool;
    if (this.#callsTools || !answer.text || !this.#bodies.of(request).tools) return;
    const failure: Failure = { kind: 'no_answer_format', cause: 'text, in place of a call', billed: 'all' };
    this.#dropUnsupported(failure, request, body);
  }

  #dropUnsupported(failure: Failure, request: Request, body: Body): boolean {
    const change = this.#bodies.dropUnsupported(failure, request, body);
    if (!change) return false;
    if (this.context.runId) unsupportedBy.set(this.context.runId + this.#identity, this.#bodies.unsupported);
    this.context.report.warn(this.#about(`${change}. It said: ${failure.cause}`));
    return true;
  }

  /** Whether an unexplained refusal concerns only this request. */
  async #concernsOnlyThis({ kind, status = 400 }: Failure, request: Request): Promise<boolean> {
    const misaddressed = !this.#lastAnswered && (status < 400 || status === 404 || status === 405);
    return kind !== 'denied' && !misaddressed && (await this.#answersOthers(request));
  }

  /** Sends another request now, because the account may have run out of credit since the last answer. */
  #answersOthers(refused: Request): Promise<boolean> {
    const ask = async (): Promise<boolean> => {
      const others = [
        ...((await this.context.sampleTurns?.()) ?? []),
        ...(this.#lastAnswered ? [this.#lastAnswered] : []),
      ];
      const other = others.findLast(({ messages }) => digest(messages) !== digest(refused.messages));
      if (!other) return false;
      const { call } = await this.#untilServed({ ...other, seed: 0, halt: refused.halt }, true);
      return 'answer' in call || call.failure.kind === 'unusable';
    };
    this.#control ??= ask().finally(() => {
      this.#control = undefined;
    });
    return this.#control;
  }

  /** A run keeps its config, so resuming can get past a wrong key or a server that has changed, but not a wrong setting. */
  #refusal({ kind, status, cause }: Failure): Error {
    const message = this.#about(`refused a request: ${cause}`);
    return kind === 'denied' || status === 403 || this.#lastAnswered
      ? new RunStopped(message)
      : new InputError(message);
  }

  /** Warns once for each kind and status, since the ids and counts in a provider's messages make each one differ. */
  #warnOnce({ kind, status }: Failure, news: string): void {
    if (!this.#warned.has(`${kind} ${status}`)) this.context.report.warn(this.#about(news));
    this.#warned.add(`${kind} ${status}`);
  }

  #about(news: string): string {
    return `Agent "${this.name}" at ${this.#address.href.replace(/\/$/, '')} ${news}`;
  }
}

export const modelAgent = (name: string, endpoint: Endpoint): Agent => ({
  name,
  costly: true,
  answer: (_decision, request) => endpoint.complete(request),
});
