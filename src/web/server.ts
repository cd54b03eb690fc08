import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { serveStatic } from '@hono/node-server/serve-static';
import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { HTTPException } from 'hono/http-exception';
import { secureHeaders } from 'hono/secure-headers';
import { hasCode, InputError, isExpected, messageOf } from '../lib/errors.js';
import { packagePath } from '../lib/package.js';
import type { Workspace } from '../store/workspace.js';
import { checkHostAndOrigin, type Exposure, Gate, inUrl, isExposed, outwardAddress } from './access.js';
import { keyring } from './keys.js';
import { type Host, Tables } from './play/tables.js';
import { hostRoutes, ownerRoutes, seatRoutes } from './routes.js';

const BODY_BYTES = 64 * 1024;
const SPARE_PORTS = 20;

interface UiOptions extends Exposure {
  port: number;
  /** Whether a port that is taken may be passed over for the next. */
  anyPort: boolean;
  forTables: Host;
}

/** The slowest queries start while the page's script is still loading. */
function preloadFor({ pathname, search }: URL): Record<string, string> {
  const query = pathname === '/games' ? `/games${search || '?'}` : /^\/games\/\w+/.exec(pathname)?.[0];
  return query ? { link: `</api${query}>; rel=preload; as=fetch; crossorigin` } : {};
}

function createApp(tables: Tables, exposure: Exposure, gate: Gate, origin: () => string | undefined): Hono {
  const page = readFileSync(packagePath('dist/web/index.html'), 'utf8');
  const self = ["'self'"];
  return new Hono()
    .use(
      secureHeaders({
        strictTransportSecurity: false,
        // The charts bring their own style sheet.
        contentSecurityPolicy: {
          defaultSrc: self,
          styleSrc: [...self, "'unsafe-inline'"],
          frameAncestors: ["'none'"],
          baseUri: ["'none'"],
        },
      }),
      checkHostAndOrigin(exposure),
      bodyLimit({ maxSize: BODY_BYTES }),
    )
    .get('/assets/*', serveStatic({ root: packagePath('dist/web') }))
    .get('/seat/*', (context) => context.html(page))
    .route('/api/seat', seatRoutes(tables))
    .use(gate.guard)
    .route('/api', ownerRoutes(tables.workspace))
    .route('/api', hostRoutes(tables, gate, origin))
    .all('/api/*', (context) => context.text('There is no such address.', 404))
    .get('*', (context) => context.html(page, 200, preloadFor(new URL(context.req.url))))
    .onError((error, context) => {
      if (error instanceof HTTPException) return error.getResponse();
      if (isExpected(error)) return context.text(error.message, 400);
      tables.host.say(`Error: ${(error as Error).stack}`);
      return context.text('Something went wrong. The terminal of makto ui says what.', 500);
    });
}

export async function serveUi(workspace: Workspace, { port, anyPort, forTables, ...exposure }: UiOptions) {
  // Caching is safe because parts never change, and this process reads the same ones repeatedly.
  await workspace.query('SET GLOBAL parquet_metadata_cache = true');
  const keyOf = keyring();
  const tables = new Tables(workspace, keyOf, forTables);
  const gate = new Gate(keyOf(workspace.root), exposure, () => tables.hostKeys());
  const portNow = (): number => (server.address() as AddressInfo).port;
  const outward = outwardAddress(exposure.host);
  const origin = (): string | undefined => outward && `http://${inUrl(outward)}:${portNow()}`;
  // Replacing the global Request and Response would reach into the model clients of a game played here.
  const server: Server = createServer(
    getRequestListener(createApp(tables, exposure, gate, origin).fetch, { overrideGlobalObjects: false }),
  );
  for (let tried = port; !server.listening; tried++) {
    await once(server.listen(tried, exposure.host), 'listening').catch((error) => {
      if (anyPort && hasCode(error, 'EADDRINUSE') && tried < port + SPARE_PORTS) return;
      throw new InputError(
        `Cannot listen on ${inUrl(exposure.host)}:${tried} (${messageOf(error)}): check --host and --port`,
      );
    });
  }
  return {
    url: origin() ?? `http://${inUrl(exposure.host)}:${portNow()}`,
    token: gate.token,
    exposed: isExposed(exposure),
    async [Symbol.asyncDispose]() {
      server.close();
      server.closeAllConnections();
      await tables.idle();
    },
  };
}
