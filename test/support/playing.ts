import { expect } from 'vitest';
import { eventually } from './eventually.js';

export const SPEECH = '<img src=x onerror="window.ran = 1"><script>window.ran = 2</script> 我是好人';

export const speechBox = (page) => page.locator('form textarea');

/** Makes the move that is asked for, if one is. */
export async function move(page, { silently = false, speech = SPEECH } = {}) {
  const [form] = await page.locator('form').elementHandles();
  if (!form) return;
  const speaking = await speechBox(page).isVisible();
  if (speaking && silently) return;
  if (speaking) await speechBox(page).fill(speech);
  else await page.locator('.choices button').last().click();
  await Promise.all([
    page.waitForResponse((response) => response.request().method() === 'POST'),
    page.locator('form .primary').click(),
  ]);
  await form.waitForElementState('hidden');
}

export const playUntil = (pages, done, manner) =>
  expect
    .poll(
      async () => {
        if (await done()) return true;
        for (const page of pages) await move(page, manner);
      },
      { timeout: 150_000, interval: 50 },
    )
    .toBe(true);

/** Every answer of the API that a page gets from now on. */
export function toldTo(page) {
  const bodies = new Set();
  page.on('response', async (response) => {
    if (response.url().includes('/api/')) bodies.add(await response.text().catch(() => ''));
  });
  return bodies;
}

/** The players' links on the host's Play page. */
export async function linksOn(host, count) {
  await eventually(() => host.getByLabel(/^Link for/).count()).toBe(count);
  return host.getByLabel(/^Link for/).evaluateAll((inputs) => inputs.map(({ value }) => value));
}

/** Fails if a page has a Latin word, whether shown or read out, or is wider than its screen. */
export async function expectOnlyChinese(page, names = []) {
  const { words, language, overflow } = await page.evaluate(() => ({
    words: [
      document.title.replace('makto', ''),
      document.querySelector('#root').textContent,
      ...[...document.querySelectorAll('#root *')].flatMap((element) =>
        ['aria-label', 'placeholder', 'title'].map((name) => element.getAttribute(name) ?? ''),
      ),
    ].join(' '),
    language: document.documentElement.lang,
    overflow: document.documentElement.scrollWidth - window.innerWidth,
  }));
  const latin = (words.match(/[A-Za-z]{3,}/g) ?? []).filter((word) => !names.includes(word));
  expect([latin, language, overflow > 0]).toEqual([[], 'zh', false]);
}
