import { APIError } from 'openai';
import { hasCode, messageOf } from '../errors.js';
import { RESPONSE_MEGABYTES } from './transport.js';

/** What a failed call means. `unbilled` failures were refused before any token was produced. */
export type Failure = { unbilled: boolean } & (
  | { kind: 'outage'; cause: string; retryAfterMs: number | undefined }
  | { kind: 'filtered' }
  | { kind: 'overflow'; window: number | null; promptTokens: number | null }
  | { kind: 'unsupported'; parameter: string; cause: string }
  | { kind: 'denied' | 'refused'; cause: string }
);

const FILTER_CODES = ['content_filter', 'content_policy_violation', 'invalid_prompt'];
const OVERFLOW =
  /maximum context length|context_length_exceeded|exceeds? the (available )?context|maximum model length/i;
/** vLLM lowers max_tokens to what the context has left, and then refuses its own zero. */
const NO_ROOM_LEFT = /max_tokens must be at least 1, got 0/;
const WINDOW = /(?:context length is(?: only)?|model length of|configured limit of|"n_ctx":) ?(\d+)/i;
const PROMPT_TOKENS = /(\d+) (?:in the messages|input tokens)|(?:resulted in |\(length |"n_prompt_tokens": ?)(\d+)/i;

const ADVICE: Record<number, string> = {
  401: 'Check its API key.',
  403: 'Check what its API key is allowed to use.',
  404: 'Check its model name and address.',
};

export function classifyFailure(error: unknown): Failure {
  if (!(error instanceof APIError) || error.status === undefined) {
    let root = error;
    while (root instanceof Error && root.cause) root = root.cause;
    if (hasCode(root, 'UND_ERR_RES_EXCEEDED_MAX_SIZE'))
      return { kind: 'refused', cause: `its reply is over the limit of ${RESPONSE_MEGABYTES} MB.`, unbilled: false };
    const cause = messageOf(root) || String((root as NodeJS.ErrnoException).code);
    return { kind: 'outage', cause, retryAfterMs: undefined, unbilled: cause.includes('ECONNREFUSED') };
  }
  const { status, code, param, message: cause } = error;
  const unbilled = true;
  if (code === 'insufficient_quota') return { kind: 'denied', cause, unbilled };
  if (status >= 500 || [408, 409, 429].includes(status)) {
    return { kind: 'outage', cause: `HTTP ${status}`, retryAfterMs: retryAfterMs(error.headers), unbilled };
  }
  if (FILTER_CODES.includes(String(code))) return { kind: 'filtered', unbilled };

  const details = JSON.stringify(error.error) ?? cause;
  if (OVERFLOW.test(details) || NO_ROOM_LEFT.test(details)) {
    const numberAt = (pattern: RegExp): number | null => Number(pattern.exec(details)?.slice(1).find(Boolean)) || null;
    return { kind: 'overflow', window: numberAt(WINDOW), promptTokens: numberAt(PROMPT_TOKENS), unbilled };
  }
  if (/response_format|json_schema/.test(details)) {
    return {
      kind: 'refused',
      cause: `${cause} If it lacks structured output, set answer_format to json or text.`,
      unbilled,
    };
  }
  if (param && String(code).startsWith('unsupported_'))
    return { kind: 'unsupported', parameter: param, cause, unbilled };
  const kind = [401, 402, 403].includes(status) ? 'denied' : 'refused';
  return { kind, cause: `${cause} ${ADVICE[status] ?? ''}`.trim(), unbilled };
}

function retryAfterMs(headers: Headers | undefined): number | undefined {
  const after = headers?.get('retry-after') ?? '';
  const waits = [
    Number.parseFloat(headers?.get('retry-after-ms') ?? ''),
    Number.parseFloat(after) * 1000,
    Date.parse(after) - Date.now(),
  ];
  return waits.find((wait) => wait >= 0);
}
