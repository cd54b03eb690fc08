import { hostname, networkInterfaces } from 'node:os';
import type { Context, MiddlewareHandler } from 'hono';
import { getCookie, setCookie } from 'hono/cookie';
import { HTTPException } from 'hono/http-exception';
import { digest } from '../lib/digest.js';
import { isKey } from './keys.js';

const LOOPBACK = ['localhost', '127.0.0.1', '[::1]'];
const COOKIE = { httpOnly: true, sameSite: 'Lax', maxAge: 365 * 86_400 } as const;

/** Where the server listens, and the other names that it goes by, such as a proxy's. */
export interface Exposure {
  host: string;
  allowedHosts: string[];
}

export const inUrl = (host: string): string => (host.includes(':') ? `[${host}]` : host.toLowerCase());

export const isExposed = ({ host, allowedHosts }: Exposure): boolean =>
  !LOOPBACK.includes(inUrl(host)) || allowedHosts.length > 0;

/** How other machines reach a server that listens there. A phone seldom knows a computer's name, so this is an address. */
export function outwardAddress(host: string): string | undefined {
  if (!['0.0.0.0', '::'].includes(host)) return LOOPBACK.includes(inUrl(host)) ? undefined : host;
  const cards = Object.entries(networkInterfaces()).filter(([name]) => !/^(docker|br-|veth|virbr)/.test(name));
  const addresses = cards
    .flatMap(([, each]) => each ?? [])
    .filter(({ internal, family }) => !internal && family === 'IPv4');
  return addresses[0]?.address ?? hostname();
}

function ownNames(exposure: Exposure): string[] {
  if (!isExposed(exposure)) return LOOPBACK;
  const addresses = Object.values(networkInterfaces()).flatMap((each) => (each ?? []).map(({ address }) => address));
  return [...LOOPBACK, ...[exposure.host, hostname(), ...addresses, ...exposure.allowedHosts].map(inUrl)];
}

/** Refuses unknown Host headers, against DNS rebinding, and requests from other sites' pages. */
export function checkHostAndOrigin(exposure: Exposure): MiddlewareHandler {
  const names = ownNames(exposure);
  return async ({ req }, next) => {
    const host = (req.header('host') ?? '').toLowerCase();
    // Any port will do, since a tunnel may have another.
    if (!names.includes(host.replace(/:\d+$/, '')))
      throw new HTTPException(403, {
        message: 'This is not a name of this server. If it should be, give makto ui --allow-host NAME.',
      });
    const origin = req.header('origin');
    if (origin !== undefined && ![`http://${host}`, `https://${host}`].includes(origin))
      throw new HTTPException(403, { message: 'Requests from other sites are refused.' });
    await next();
  };
}

/** Who may see the whole workspace. */
export class Gate {
  /** Cookies ignore ports, so each workspace has its own. */
  readonly #cookie: string;

  constructor(
    readonly token: string,
    private readonly exposure: Exposure,
    /** One for each table at which people are playing. */
    private readonly hostKeys: () => string[],
  ) {
    this.#cookie = `makto-${digest(token)}`;
  }

  /** An open table locks the workspace, so its host gets a cookie with the keys of the tables that are open now. */
  admitHost(context: Context): void {
    setCookie(context, `${this.#cookie}-host`, this.hostKeys().join('.'), COOKIE);
  }

  readonly guard: MiddlewareHandler = async (context, next) => {
    const url = new URL(context.req.url);
    if (context.req.method === 'GET' && isKey(url.searchParams.get('token') ?? undefined, this.token)) {
      setCookie(context, this.#cookie, this.token, COOKIE);
      url.searchParams.delete('token');
      return context.redirect(url.pathname.replace(/^\/+/, '/') + url.search);
    }
    const reason = this.#whyRefused(context);
    if (reason)
      throw new HTTPException(401, { message: `${reason} Open the link with a token that makto ui printed.` });
    return next();
  };

  #whyRefused(context: Context): string | undefined {
    const shown = [getCookie(context, this.#cookie), context.req.header('authorization')?.replace(/^Bearer /, '')];
    if (shown.some((key) => isKey(key, this.token))) return undefined;
    if (isExposed(this.exposure)) return 'This server needs its token.';
    // Players may share this machine, or a tunnel to it.
    const held = getCookie(context, `${this.#cookie}-host`)?.split('.') ?? [];
    const hostsAll = this.hostKeys().every((key) => held.some((given) => isKey(given, key)));
    return hostsAll
      ? undefined
      : 'People are playing, so the workspace is locked until their game ends or is cancelled.';
  }
}
