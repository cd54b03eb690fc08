// How long each view of `makto ui` takes to open with 10,000 games, against 100. `[FOLDER]` keeps the workspaces for next time.
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { median } from 'es-toolkit';
import type { Browser } from 'playwright-core';
import { installChromium, launchChromium } from '../../scripts/chromium.js';
import { readRuns } from '../../src/runs/history.js';
import { Workspace } from '../../src/store/workspace.js';
import { makto, settings } from '../support/command.js';

const SIZES = { small: 100, large: 10_000 };
const OPENINGS = 5;
const SETTLING_MS = 1000;

/** Most games are at mixed tables of six agents, which are the hardest to rate. */
async function fill(workspace: string, games: number): Promise<void> {
  const scripts = { a: 'sensible', b: 'sensible', c: 'flawed', d: 'flawed', e: 'flawed' };
  const agents = Object.entries(scripts).map(([name, script]) => [name, { type: 'scripted', script }]);
  const table = settings({
    agents: Object.fromEntries(agents),
    game: { board: '9p_seer_witch_guard', language: 'zh' },
    'battle.seating': { pool: { a: 1, b: 1, c: 1, d: 1, e: 1, random: 1 } },
  });
  await makto(workspace, ['battle', 'smoke', ...table, '--games', 0.8 * games]);
  await makto(workspace, ['eval', 'a', 'c', ...table, '--pairs', 0.1 * games]);
  await makto(workspace, ['dataset', 'kto']);
}

/** A view's address, and something that is on the page only once it has opened. */
type View = [path: string, ready: string];

async function viewsOf(workspace: Workspace): Promise<Record<string, View>> {
  const [ids] = await workspace.query<{ game: string; dataset: string }>(
    'SELECT (SELECT max(game_id) FROM games) AS game, (SELECT max(dataset_id) FROM dataset_rows) AS dataset',
  );
  const run = readRuns(workspace).find(({ workflow }) => workflow === 'evaluate');
  return {
    runs: ['/runs', '.grid'],
    run: [`/runs/${run?.id}`, '.interval'],
    games: ['/games', '.grid'],
    'games by label': ['/games?label=vote_hits_village&agent=c', '.grid'],
    'games by text': ['/games?text=预言家', 'mark'],
    replay: [`/games/${ids?.game}/12`, '.inspector pre'],
    datasets: ['/datasets', '.grid'],
    dataset: [`/datasets/${ids?.dataset}`, '.completion'],
    leaderboard: ['/leaderboard', '.matrix'],
    play: ['/play', '.fields'],
  };
}

/** A script that logs the time once a frame with `ready` in it has been drawn. */
const stopwatchFor = (ready: string): string => `new MutationObserver((_, observer) => {
  if (!document.querySelector(${JSON.stringify(ready)})) return;
  observer.disconnect();
  requestAnimationFrame(() => setTimeout(() => console.log(performance.now())));
}).observe(document, { childList: true, subtree: true })`;

/** From the start of navigation, in a browser with nothing cached. */
async function timeOpening(browser: Browser, url: string, [path, ready]: View): Promise<number> {
  const page = await browser.newPage();
  // Chromium's own start of a new profile and process is not the page's doing.
  await page.goto(`${url}/api/workspace`);
  await page.waitForTimeout(SETTLING_MS);
  const painted = new Promise<number>((resolve) => page.on('console', (message) => resolve(Number(message.text()))));
  await page.addInitScript(stopwatchFor(ready));
  await page.goto(url + path, { waitUntil: 'commit' });
  const ms = Math.round(await painted);
  await page.close();
  return ms;
}

async function serve(folder: string) {
  const views = await viewsOf(Workspace.open(folder));
  const server = makto(folder, ['ui', '--port', 0]);
  const { url } = JSON.parse((await once(server.stdout as Readable, 'data'))[0]);
  return { url: url as string, views, stop: () => server.kill('SIGINT') };
}

const [kept] = process.argv.slice(2);
const root = kept ?? mkdtempSync(join(tmpdir(), 'makto-bench-'));
for (const [name, games] of Object.entries(SIZES)) {
  if (Workspace.open(join(root, name)).manifests('datasets').length === 0) await fill(join(root, name), games);
}
await installChromium();
const browser = await launchChromium();
const [small, large] = [await serve(join(root, 'small')), await serve(join(root, 'large'))];
const views = [];
for (const view of Object.keys(large.views)) {
  // By turns, so that the machine's moods fall alike on both.
  const [few, many]: [number[], number[]] = [[], []];
  for (let opening = 0; opening < OPENINGS; opening++) {
    few.push(await timeOpening(browser, small.url, small.views[view] as View));
    many.push(await timeOpening(browser, large.url, large.views[view] as View));
  }
  views.push({
    view,
    small_ms: median(few),
    large_ms: median(many),
    ratio: Number((median(many) / median(few)).toFixed(2)),
  });
}
await browser.close();
for (const server of [small, large]) server.stop();
if (!kept) rmSync(root, { recursive: true });

console.table(views);
const slowest_ms = Math.max(...views.map(({ large_ms }) => large_ms));
console.log(JSON.stringify({ games: SIZES, views, slowest_ms, ratio: Math.max(...views.map(({ ratio }) => ratio)) }));
