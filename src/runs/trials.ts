import { type Trial, trialOf } from '../agents/probe.js';
import type { RemoteSpec } from '../agents/spec.js';
import { sampleDecisions } from '../arena/random-play.js';
import type { LoadedConfig } from '../config/schema.js';
import { speechChecksOf } from '../labels/context.js';
import { asJudge, judgeTrial } from '../labels/judge.js';
import { digest } from '../lib/digest.js';

/** How to try an agent as a player or as the judge: with the settings and the requests that its stage will use. */
export async function trialsFor(
  config: LoadedConfig,
  spec: RemoteSpec,
  role: 'player' | 'judge',
): Promise<[RemoteSpec, Trial[]]> {
  const decisions = await sampleDecisions(config);
  const { rubric } = speechChecksOf(config) ?? config.plugin.speechChecks ?? {};
  if (role === 'player' || !rubric) return [spec, decisions.map(trialOf)];
  const speeches = decisions.map((decision) => {
    const texts = decision.messages().map(({ content }) => content);
    const prompt = texts.join('\n\n');
    return { key: digest(prompt), prompt, text: 'I have nothing to add.' };
  });
  return [asJudge(spec), speeches.map((speech) => judgeTrial(rubric, speech))];
}
