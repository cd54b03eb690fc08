import { expect } from 'vitest';

const figuresIn = (text) => text.match(/(?<![\w.-])[-+−$]?\d[\d,]*(\.\d+)?%?(?![\w-])/g) ?? [];
const plainly = (text) => text.trim().toLowerCase().replaceAll('_', ' ');

/** Fails unless each row of a page's table is a line of a command's output, with the same name and the same figures. */
export async function expectPrinted(table, output, { columns = Number.POSITIVE_INFINITY } = {}) {
  await table.locator('tbody tr').first().waitFor();
  const rows = await table
    .locator('tbody tr')
    .evaluateAll((all) => all.map((row) => [...row.cells].map((cell) => cell.textContent.trim())));
  for (const [name, ...cells] of rows) {
    const lines = output.split('\n').filter((line) => plainly(line).startsWith(plainly(name)));
    const figures = figuresIn(cells.slice(0, columns - 1).join('  '));
    expect(figures.length, name).toBeGreaterThan(0);
    expect(
      lines.map((line) => figuresIn(line.trim().slice(name.length).split(/ {2,}/).slice(0, columns).join('  '))),
      name,
    ).toContainEqual(figures);
  }
}
