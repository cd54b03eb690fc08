import { join } from 'node:path';
import { range } from 'es-toolkit';
import { makto, rounded, secondsSince, settings } from '../support/command.js';
import { PaidEndpoint } from '../support/endpoint.js';
import { differences, resultsIn } from '../support/pipeline.js';
import { until } from '../support/processes.js';
import { repeatsIn } from '../support/repeats.js';
import { HUB, Lab, MACHINES } from './lab.js';

const AT_ONCE = 4;
/** Well under what the workers could send. */
const REQUESTS_PER_MINUTE = 3000;

const battleOf = (paid: object, games: number): string[] => [
  ...['battle', 'smoke', '--seed', '2'],
  ...settings({ agents: { paid }, battle: { games, concurrency: AT_ONCE, seating: { self_play: 'paid' } } }),
];

/** One battle on one worker, and on all. Each is timed as a whole command. */
export async function speed(root: string) {
  // A quick API. With a far quicker one, workers that share a small machine's cores would wait for those.
  using endpoint = new PaidEndpoint(200);
  const battle = battleOf(await endpoint.listen(HUB), 240);
  const on = async (machines: number) => {
    await using lab = await Lab.open(join(root, `on-${machines}`), machines);
    const started = performance.now();
    await lab.makto(battle);
    return {
      seconds: secondsSince(started),
      calls: endpoint.answers.splice(0).length,
      results: await resultsIn(lab.workspace),
    };
  };
  const [one, all] = [await on(1), await on(MACHINES)];
  const differing = differences(one.results, all.results);
  return {
    passed: differing.length === 0 && one.calls === all.calls,
    differing,
    calls: [one.calls, all.calls],
    seconds: [one.seconds, all.seconds],
    ratio: rounded(one.seconds / all.seconds),
  };
}

function busiestMinute(arrivals: number[]): number {
  let first = 0;
  return arrivals.reduce((most, at, index) => {
    while (at - (arrivals[first] as number) >= 60_000) first++;
    return Math.max(most, index + 1 - first);
  }, 0);
}

/** Under a rate limit and a budget, a helper is lost in one way and then the lead in the other. */
export async function faults(root: string) {
  const games = 200;
  using endpoint = new PaidEndpoint(50);
  const agent = await endpoint.listen(HUB);
  await makto(join(root, 'calm'), [...battleOf(agent, games), '--concurrency', 32]);
  const [calm, calls] = [await resultsIn(join(root, 'calm')), endpoint.answers.length];
  const max_calls = Math.round(0.9 * calls);

  const disturbed = async (helperFate: 'kill' | 'cutOff', leadFate: 'kill' | 'cutOff') => {
    [endpoint.answers, endpoint.arrivals] = [[], []];
    await using lab = await Lab.open(join(root, `${helperFate}-${leadFate}`), MACHINES);
    const battle = battleOf({ ...agent, requests_per_minute: REQUESTS_PER_MINUTE }, games);
    const command = lab.makto([...battle, '--max-calls', max_calls], { reject: false });
    // By then the three have shared more than a minute.
    await until(() => endpoint.answers.length > 0.6 * calls, 'the battle');
    await lab[helperFate](range(MACHINES).find((machine) => machine !== lab.lead) as number);
    await until(() => endpoint.answers.length > 0.75 * calls, 'the battle to go on');
    await lab[leadFate](lab.lead);
    const stopped = String((await command).stderr).includes(`The budget of ${max_calls} calls is spent`);
    const requests_in_budget = endpoint.arrivals.length;
    await lab.makto(['resume', '--max-calls', 2 * calls]);
    const differing = differences(calm, await resultsIn(lab.workspace));
    const [{ repeated, lost }, busiest_minute] = [repeatsIn(endpoint.answers), busiestMinute(endpoint.arrivals)];
    const withinLimits = stopped && requests_in_budget <= max_calls && busiest_minute <= REQUESTS_PER_MINUTE;
    const passed = withinLimits && differing.length + lost === 0;
    return {
      passed,
      helper: helperFate,
      lead: leadFate,
      differing,
      repeated,
      lost,
      requests_in_budget,
      busiest_minute,
    };
  };
  const runs = [await disturbed('kill', 'cutOff'), await disturbed('cutOff', 'kill')];
  return {
    passed: runs.every(({ passed }) => passed),
    calls,
    max_calls,
    requests_per_minute: REQUESTS_PER_MINUTE,
    runs,
  };
}
