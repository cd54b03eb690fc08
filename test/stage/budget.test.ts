import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Budget } from '../../src/stage/budget.js';
import { keepSubtotal, readSpending } from '../../src/stage/ledger.js';
import { writeFile } from '../support/workspace.js';

test('a subtotal loses no charge, not even one that is half written, and spares reading what it covers', () => {
  const ledger = writeFile('ledger.jsonl', `${'\n[1,100,0.5]'.repeat(4000)}\n[1,7`);
  keepSubtotal(ledger);
  appendFileSync(ledger, ',0.25]\n[0,-2,0]');
  const spent = { calls: 4001, tokens: 400_005, dollars: 2000.25 };
  expect(readSpending(ledger)).toMatchObject(spent);
  writeFileSync(ledger, readFileSync(ledger, 'utf8').replace('100', '999'));
  expect(readSpending(ledger)).toMatchObject(spent);
});

test('a worker is refused only by what the others have really spent', async () => {
  const ledger = writeFile('ledger.jsonl', '');
  const [lead, helper] = [0, 1].map(() => new Budget(ledger, { max_total_tokens: 1500 }, { shared: true }));
  const spend = (budget, reserved, during) =>
    budget.spend(
      'agent',
      () => ({ tokens: reserved, dollars: 0 }),
      async () => {
        await during?.();
        return { cost: { tokens: 10, dollars: 0 } };
      },
    );
  await spend(helper, 1000, async () => {
    await spend(lead, 100);
    await expect(spend(lead, 1000)).rejects.toThrow('could pass 1500');
  });
  await spend(lead, 1000);
  expect(readSpending(ledger)).toMatchObject({ calls: 3, tokens: 30 });
});
