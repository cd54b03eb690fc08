import useSWR, { type SWRConfiguration, type SWRResponse } from 'swr';
import { parseConfined } from '../../lib/bidi.js';

/** The server gave no answer at all. */
export class Unreachable extends Error {}

async function request<Result>(path: string, init?: RequestInit): Promise<Result> {
  const response = await fetch(`/api${path}`, init).catch(() => {
    const outlook = init ? 'That was not done: try again once it is back.' : 'This page carries on when it is back.';
    throw new Unreachable(`makto ui is not answering. ${outlook}`);
  });
  if (!response.ok) throw new Error(await response.text());
  return parseConfined(await response.text());
}

export const send = <Result>(path: string, body: object = {}): Promise<Result> =>
  request(path, { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) });

export type Answer<Data> = SWRResponse<Data, Error>;

export const useApi = <Data>(path: string | null, options: SWRConfiguration<Data> = {}): Answer<Data> =>
  useSWR<Data, Error>(path, request<Data>, {
    keepPreviousData: true,
    dedupingInterval: 0,
    // The server is local, so polling goes on when the browser is offline, and retries need no back-off.
    refreshWhenOffline: true,
    onErrorRetry: (_error, _key, _config, revalidate) => setTimeout(revalidate, 2000),
    ...options,
  });
