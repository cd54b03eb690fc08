import { chunk, meanBy } from 'es-toolkit';
import { ancestryOf } from '../../models/ancestry.js';
import type { StepMetrics } from '../../runtime/native.js';
import type { Workspace } from '../../store/workspace.js';
import { stepsOfModel } from '../../training/step-metrics.js';

const POINTS = 300;
const METRICS = ['loss', 'held_out/loss', 'validation/loss', 'validation/win_rate', 'kl', 'rewards/margins'];

export type Training = ReturnType<typeof trainingOf>;

export function trainingOf(workspace: Workspace, model: string, mostPoints = POINTS) {
  const [trained] = ancestryOf(workspace, model);
  const steps = stepsOfModel(workspace, model);
  // A long training's steps are averaged, this many to a point.
  const steps_per_point = Math.ceil(steps.length / mostPoints) || 1;
  const curves = METRICS.map((metric) => {
    const measured = steps.filter((metrics) => typeof metrics[metric] === 'number');
    const points = chunk(measured, Math.ceil(measured.length / mostPoints) || 1).map((some) => ({
      step: (some.at(-1) as StepMetrics).step,
      value: meanBy(some, (metrics) => metrics[metric] as number),
    }));
    return { metric, points };
  });
  const [before, after] = [trained?.report.held_out_before?.loss, trained?.report.held_out?.loss];
  return {
    model,
    dataset: trained?.dataset,
    held_out_loss: before !== undefined && after !== undefined ? [before, after] : undefined,
    steps_per_point,
    // A straight line from the start to the end would pass for a curve.
    curves: curves.filter(({ metric, points }) => points.length > (metric === 'held_out/loss' ? 2 : 0)),
  };
}
