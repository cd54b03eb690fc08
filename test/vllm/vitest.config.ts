import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/vllm/*.check.ts'],
    testTimeout: 900_000,
    hookTimeout: 900_000,
    maxWorkers: 1,
    unstubEnvs: true,
  },
});
