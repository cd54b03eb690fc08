import { execa } from 'execa';
import { expect, test } from 'vitest';
import { developmentPython } from '../../scripts/development-python.js';
import { packagePath } from '../../src/lib/package.js';
import { parametersOf, SHAPED_ARCHITECTURES, shapeOf } from '../../src/models/shape.js';

const script = packagePath('test/support/count_parameters.py');
const counted = JSON.parse((await execa(await developmentPython(), [script, ...SHAPED_ARCHITECTURES])).stdout);

test.each(SHAPED_ARCHITECTURES)('%s is sized as transformers builds it, and never larger', (architecture) => {
  const { config, parameters, adapter } = counted[architecture];
  const shape = shapeOf(config);
  expect(parametersOf(shape) / parameters).toBeGreaterThan(0.999);
  expect(parametersOf(shape)).toBeLessThanOrEqual(parameters);
  // These two fuse their matrices, and a fused one has a smaller adapter.
  if (!shape.hasExperts && !['phi3', 'glm4'].includes(architecture)) expect(shape.adapterPerRank).toBe(adapter);
});

test('other architectures, and weights that are stored quantised, are not guessed at', () => {
  expect(shapeOf({ ...counted.llama.config, model_type: 'mamba' })).toBeUndefined();
  expect(shapeOf({ ...counted.llama.config, quantization_config: { bits: 4 } })).toBeUndefined();
});
