import { once } from 'node:events';
import { afterAll, afterEach, expect } from 'vitest';
import { launchChromium } from '../../scripts/chromium.js';
import { eventually } from './eventually.js';

let browser;
const contexts = [];
const faults = [];
const servers = [];

afterEach(async () => {
  for (const context of contexts.splice(0)) await context.close();
  expect(faults.splice(0)).toEqual([]);
});

afterAll(async () => {
  await browser?.close();
  for (const server of servers) server.kill('SIGINT');
  await Promise.all(servers);
});

/** Starts `makto ui`, for the rest of the file. */
export async function startUi(cli, ...args) {
  const command = cli.start('ui', '--port', 0, '--json', ...args);
  servers.push(command);
  const [printed] = await Promise.race([
    once(command.stdout, 'data'),
    command.then(({ stderr }) => expect.fail(stderr)),
  ]);
  return { ...JSON.parse(printed), command };
}

export const LAPTOP = { viewport: { width: 1400, height: 900 } };
export const PHONE = { viewport: { width: 390, height: 800 }, isMobile: true, hasTouch: true };

/** A page in a browser of its own, with no cookies. The test fails if it throws, breaks its policy or reaches for another site. */
export async function visit(url, device = LAPTOP) {
  browser ??= await launchChromium();
  const context = await browser.newContext(device);
  contexts.push(context);
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (message) => message.text().includes('Content Security Policy') && faults.push(message.text()));
  page.on('request', (request) => new URL(request.url()).host !== new URL(url).host && faults.push(request.url()));
  await page.goto(url);
  return page;
}

export const textOf = (locator) => eventually(async () => (await locator.allInnerTexts()).join('\n'));

/** The cells of a table's body, row by row. */
export const cellsOf = (table) =>
  table
    .locator('tbody tr')
    .evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent.trim())));
