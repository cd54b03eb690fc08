import { existsSync } from 'node:fs';
import { execa } from 'execa';
import { type Browser, chromium } from 'playwright-core';
import which from 'which';

/** The same engine without the browser around it, which takes half the processor's time. */
const SHELL = 'chromium-headless-shell';

const installed = (): string | undefined =>
  process.env.MAKTO_CHROMIUM ??
  [
    ...[SHELL, 'chromium', 'google-chrome'].map((name) => which.sync(name, { nothrow: true })),
    chromium.executablePath(),
  ].find((path): path is string => path !== null && existsSync(path));

/** Debian's build in a container that lets us install it, and Playwright's own anywhere else. */
export async function installChromium(): Promise<void> {
  if (installed()) return;
  const run = execa({ stdio: 'inherit', preferLocal: true, env: { DEBIAN_FRONTEND: 'noninteractive' } });
  if (process.getuid?.() === 0 && existsSync('/etc/debian_version') && !existsSync('/etc/lsb-release')) {
    await run`apt-get update -qq`;
    await run`apt-get install -y -qq --no-install-recommends ${SHELL}`;
  } else {
    await run`playwright-core install --no-shell chromium`;
  }
}

export const launchChromium = (): Promise<Browser> =>
  chromium.launch({ executablePath: installed(), args: ['--disable-gpu', '--disable-quic'] });
