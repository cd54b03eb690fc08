import { mapValues, range } from 'es-toolkit';
import { z } from 'zod';
import { costOfUsages, defectOf, type Prompt, type Reply } from '../agents/agent.js';
import type { Endpoint } from '../agents/endpoint.js';
import type { Trial } from '../agents/probe.js';
import type { AgentSpec } from '../agents/spec.js';
import { jsonObjectIn } from '../games/json-answer.js';
import { quote } from '../games/quote.js';
import { digest } from '../lib/digest.js';
import type { Cost } from '../stage/budget.js';
import type { WorkTools } from '../stage/performer.js';
import type { Finding, Speech } from './verdict.js';

const ATTEMPTS = 3;

/** The end of every rubric. */
export const REPLY_FORMAT = `Reply with one JSON object, holding one entry for each case. true means that the fault is present.
{"verdicts": [{"id": "(the case's id)", "analysis": "(your reading)", "contradiction": true | false, "rash_certainty": true | false, "poor_reasoning": true | false}]}`;

type Judgement = { finding: Finding } | { problem: string };

const costOf = (replies: Reply[]): Cost =>
  costOfUsages(replies.map((reply) => ('usage' in reply ? reply.usage : undefined)));

const faults = { contradiction: z.boolean(), rash_certainty: z.boolean(), poor_reasoning: z.boolean() };
const verdict = z.object({ id: z.string(), analysis: z.string().catch(''), ...faults });
const idOf = (speech: Speech): string => `case-${speech.key.slice(0, 8)}`;

/** A judge is asked at temperature 0, whatever its own. */
export const asJudge = <Spec extends AgentSpec>(spec: Spec): Spec => ({ ...spec, temperature: 0 });

/** For each speech, in order, its finding or why it has none. One that the first reply misses is asked about again, alone. */
export async function judgeSpeeches(
  judge: Endpoint,
  rubric: string,
  speeches: Speech[],
  { journal, halt }: WorkTools,
): Promise<(Judgement & { cost: Cost })[]> {
  const keyOf = (some: Speech[], attempt: number): string => digest(some.map(idOf), attempt);
  const ask = (some: Speech[], attempt: number, complaint?: string): Promise<Reply> =>
    journal.once(keyOf(some, attempt), () =>
      judge.complete({ ...promptFor(rubric, some, complaint), seed: attempt, halt }),
    );
  const first = await ask(speeches, 0);
  const judgements: (Judgement & { cost: Cost })[] = [];
  for (const speech of speeches) {
    let [reply, alone, attempt] = [first, speeches.length === 1, 1];
    let judgement = judgementIn(reply, speech);
    const retries: Reply[] = [];
    // A speech that was refused when sent alone would be refused again.
    for (; 'problem' in judgement && attempt < ATTEMPTS && !(alone && reply.status !== 'answered'); attempt++) {
      const complaint = `This is attempt ${attempt + 1}. Your last reply could not be used: ${judgement.problem}. Reply with the JSON object alone, and keep the analysis short.`;
      reply = await ask([speech], attempt, reply.status === 'answered' ? complaint : undefined);
      retries.push(reply);
      [judgement, alone] = [judgementIn(reply, speech), true];
    }
    // Forget the failed replies, so that the judge is asked again once it has been fixed.
    if ('problem' in judgement) for (const past of range(attempt)) await journal.forget(keyOf([speech], past));
    const cost = mapValues(costOf(retries), (own, unit) => own + costOf([first])[unit] / speeches.length);
    judgements.push({ ...judgement, cost });
  }
  return judgements;
}

export const judgeTrial = (rubric: string, speech: Speech): Trial => ({
  ...promptFor(rubric, [speech]),
  problemWith: (text) => (judgementIn({ status: 'answered', text }, speech) as { problem?: string }).problem,
});

function promptFor(rubric: string, speeches: Speech[], complaint?: string): Prompt {
  const cases = speeches.map(
    (speech) => `id: ${idOf(speech)}\nsituation: ${quote(speech.prompt)}\nspeech: ${quote(speech.text)}`,
  );
  const entry = z.strictObject({ id: z.enum(speeches.map(idOf)), analysis: z.string(), ...faults });
  const { $schema: _dialect, ...schema } = z.toJSONSchema(z.strictObject({ verdicts: z.array(entry) }));
  const content = [...cases, ...(complaint ? [complaint] : [])].join('\n\n');
  return {
    messages: [
      { role: 'system', content: rubric },
      { role: 'user', content },
    ],
    schema,
  };
}

function judgementIn(reply: Reply, speech: Speech): Judgement {
  if (reply.status === 'overflow') return { problem: "the speech does not fit the judge's context" };
  if (reply.status !== 'answered') return { problem: `the request was ${reply.status} (${reply.cause})` };
  const defect = defectOf(reply);
  if (defect) return { problem: defect };
  const entries = jsonObjectIn(reply.text)?.verdicts;
  if (!Array.isArray(entries))
    return { problem: `it holds no JSON object with "verdicts", and begins ${quote(reply.text.slice(0, 80))}` };
  const [only, another] = entries.filter((entry) => entry?.id === idOf(speech));
  if (!only || another) return { problem: `it has ${only ? 'several entries' : 'no entry'} for ${idOf(speech)}` };
  const { data } = verdict.safeParse(only);
  if (!data) return { problem: 'each of the three faults must be true or false, without quotes' };
  const { id: _id, analysis, ...found } = data;
  return { finding: { ...found, explanation: analysis } };
}
