import { defineConfig } from 'vitest/config';

export default defineConfig({
  // Most tests spend their time waiting for other processes.
  test: { include: ['test/**/*.test.ts'], testTimeout: 300_000, hookTimeout: 300_000, maxWorkers: 3 },
});
