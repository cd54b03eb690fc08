import { range, sampleSize } from 'es-toolkit';
import getPort from 'get-port';

/** Below the ports that Linux and macOS hand to whoever asks for any, which could be taken again before a child binds one. */
const NEVER_HANDED_OUT = range(20_000, 30_000);

/** A port for a child process to listen on: `preferred`, if that is free. */
export const freePort = (host?: string, preferred?: number): Promise<number> =>
  getPort({ host, port: [...(preferred ? [preferred] : []), ...sampleSize(NEVER_HANDED_OUT, 100)] });
