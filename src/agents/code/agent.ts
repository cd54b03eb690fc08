import { setTimeout as sleep } from 'node:timers/promises';
import { cloneDeep, isEqual, isPlainObject, uniqBy } from 'es-toolkit';
import { z } from 'zod';
import { type Decision, randomMoveFor } from '../../games/game.js';
import { Random } from '../../games/random.js';
import { CodeFailed, messageOf, RunStopped } from '../../lib/errors.js';
import { method, validate } from '../../lib/validate.js';
import type { OwnModule } from '../../runtime/own-module.js';
import { type Agent, type Answer, type Request, type Situation, totalOf, type Usage } from '../agent.js';
import type { Endpoint } from '../endpoint.js';
import { Calls } from './calls.js';
import type { CodeAgent, Turn } from './turn.js';

/** `timedOut` is aborted if the turn is given up for taking too long. */
type Play = (turn: Turn, timedOut: AbortSignal) => string | Promise<string>;

/** A failure that another turn in the same process may have caused. */
export class Disturbed extends Error {}

export interface Runner {
  play: Play;
  /** For code whose turns share a process: makes an attempt in a process of its own. */
  alone?<Result>(attempt: (play: Play) => Promise<Result>): Promise<Result>;
}

interface Program extends Runner {
  options: Turn['options'];
  /** How long it may run without calling its model. */
  timeout_s: number;
}

export function exportedAgent({ exported, files }: OwnModule): CodeAgent {
  validate(z.object({ default: method }), { default: exported }, `${files[0]?.file}: its export`);
  return exported as CodeAgent;
}

/** An agent whose turns are played by a user's program, with a model to call or without. */
export const codeAgent = (name: string, program: Program, endpoint: Endpoint | undefined): Agent => ({
  name,
  costly: true,
  async answer(decision, request, situationOf) {
    request.halt.throwIfAborted();
    const situation = (situationOf as () => Situation)();
    const calls = new Calls(endpoint, request, situation.journal);
    const attempt = (play: Play): Promise<Played> => {
      calls.begin();
      return timed(play, turnFor(decision, request, situation, program, calls), calls, program.timeout_s, request.halt);
    };
    const played = await attempt(program.play)
      .catch((error) =>
        error instanceof Disturbed && program.alone && !calls.ending ? program.alone(attempt) : Promise.reject(error),
      )
      .catch((error) => ({ error }));
    await calls.close();
    const usage = calls.usages.length > 0 ? (totalOf(calls.usages) as Usage) : undefined;
    if (calls.ending && 'error' in calls.ending) throw calls.ending.error;
    if (calls.ending) return { ...calls.ending.reply, ...(usage && { usage }) };
    if (!('error' in played)) return { ...answerOf(played, calls, request.schema), usage };
    request.halt.throwIfAborted();
    if (played.error instanceof RunStopped) throw played.error;
    throw new CodeFailed(`the code of "${name}", in ${decision.phase}: ${messageOf(played.error)}`);
  },
});

function turnFor(decision: Decision, request: Request, situation: Situation, program: Program, calls: Calls): Turn {
  const { seat, phase, kind } = decision;
  const { role = null, side = null, events = [] } = situation.view ?? {};
  const draws = new Random(request.seed, 'answers');
  return {
    // Copies, so that the code cannot change the game or its own settings.
    ...cloneDeep({ messages: request.messages, schema: request.schema, events, options: program.options }),
    seat,
    role,
    side,
    phase,
    kind,
    problem: situation.problem,
    memory: JSON.parse(situation.memory ?? '{}'),
    random: new Random(request.seed),
    ask(prompt, schema) {
      const asked = calls.ask(prompt, schema);
      // Code may start a call and never wait for it, and its failure must not end this process.
      asked.catch(() => {});
      return asked;
    },
    problemWith: (answer) => (decision.parse(String(answer)) as { problem?: string }).problem,
    randomAnswer: async () => decision.write(await randomMoveFor(decision, draws)),
  };
}

interface Played {
  text: string;
  memory: string;
}

async function timed(play: Play, turn: Turn, calls: Calls, timeout_s: number, halt: AbortSignal): Promise<Played> {
  const [over, timedOut] = [new AbortController(), new AbortController()];
  const watch = async (): Promise<never> => {
    const signal = AbortSignal.any([over.signal, halt, calls.overrun.signal]);
    while (calls.idleMs < timeout_s * 1000)
      await sleep(timeout_s * 1000 - calls.idleMs, undefined, { signal }).catch(() => signal.throwIfAborted());
    timedOut.abort();
    throw new Disturbed(`it ran for over timeout_s, ${timeout_s} s, without answering or calling its model`);
  };
  const text: unknown = await Promise.race([(async () => play(turn, timedOut.signal))(), watch()]).finally(() =>
    over.abort(),
  );
  if (typeof text !== 'string') throw new Error(`it must return its answer as text, not ${JSON.stringify(text)}`);
  if (!isPlainObject(turn.memory)) throw new Error('its memory must be an object');
  return { text, memory: JSON.stringify(turn.memory) };
}

/** The call whose reply is the answer. If unlike questions got that same reply, the turn's own schema decides, or nothing. */
function decisiveCall(text: string, answered: Calls['answered'], schema: Request['schema']): number {
  const same = answered.filter(({ answer }) => answer.text.trim() === text.trim());
  const asked = same.filter((call) => schema && isEqual(call.schema, schema));
  const isClear = asked.length > 0 || uniqBy(same, ({ messages }) => JSON.stringify(messages)).length === 1;
  return isClear ? answered.indexOf((asked.at(-1) ?? same.at(-1)) as (typeof same)[number]) : -1;
}

function answerOf({ text, memory }: Played, { answered }: Calls, schema: Request['schema']): Answer {
  const index = decisiveCall(text, answered, schema);
  const { reasoning, cut_short, problem, text: said = text } = answered[index]?.answer ?? {};
  const calls = answered.map(({ messages, answer }) => ({ messages, response: answer.text, sample: answer.sample }));
  const deliberation = { calls, decisive: index < 0 ? undefined : index, memory };
  return { status: 'answered', text: said, reasoning, cut_short, problem, deliberation };
}
