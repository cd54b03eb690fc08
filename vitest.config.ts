import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** The chaos test is long and mostly waits, so the others should run beside it. */
class ChaosFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const isChaos = ({ moduleId }: TestSpecification): number => Number(moduleId.endsWith('chaos.test.ts'));
    return (await super.sort(files)).sort((one, other) => isChaos(other) - isChaos(one));
  }
}

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    testTimeout: 300_000,
    hookTimeout: 300_000,
    maxWorkers: 3,
    isolate: false,
    unstubEnvs: true,
    setupFiles: ['test/support/fresh-modules.ts'],
    sequence: { sequencer: ChaosFirst },
  },
});
