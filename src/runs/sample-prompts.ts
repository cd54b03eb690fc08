import { range } from 'es-toolkit';
import { type PromptEdits, promptEditor, replacerOf } from '../agents/wording.js';
import { playAtRandom, unlessCodeFailed } from '../arena/random-play.js';
import { setupFor } from '../arena/schedule.js';
import type { LoadedConfig } from '../config/schema.js';
import { type Decision, type Message, randomMoveFor } from '../games/game.js';
import { Random } from '../games/random.js';
import { InputError } from '../lib/errors.js';

const GAMES_SEARCHED = 100;

export type SamplePrompt = Pick<Decision, 'seat' | 'phase' | 'kind'> & { messages: Message[] };

/** The prompts of one game that is played at random. */
export async function samplePrompts(
  config: LoadedConfig,
  index: number,
  edits: PromptEdits = {},
): Promise<SamplePrompt[]> {
  const [prompts, edit] = [[] as SamplePrompt[], promptEditor(edits)];
  await playAtRandom(config, setupFor(config, 'evaluation', index), new Random(index), (decision, random) => {
    const { seat, phase, kind } = decision;
    prompts.push({ seat, phase, kind, messages: edit(decision.messages()) });
    return randomMoveFor(decision, random);
  }).catch(unlessCodeFailed);
  return prompts;
}

/** A misspelt passage would change nothing, and the experiment would then compare a prompt with itself. */
export async function checkPassages(config: LoadedConfig, setting: string, { wording }: PromptEdits): Promise<void> {
  const passages = (wording?.passages ?? []).map((passage) => ({
    ...passage,
    apply: replacerOf(passage),
    // A replacement may equal its passage, so matches are found by taking the passage out.
    remove: replacerOf({ ...passage, with: '' }),
  }));
  const unseen = new Set(passages.filter(({ optional }) => !optional));
  for (const index of range(GAMES_SEARCHED)) {
    if (unseen.size === 0) return;
    for (const { content } of (await samplePrompts(config, index)).flatMap(({ messages }) => messages)) {
      let text = content;
      for (const passage of passages) {
        if (unseen.has(passage) && passage.remove(text) !== text) unseen.delete(passage);
        text = passage.apply(text);
      }
    }
  }
  const [missing] = unseen;
  if (missing)
    throw new InputError(
      `${wording?.file ?? setting}: no prompt of ${GAMES_SEARCHED} sample games has the passage ${JSON.stringify(missing.replace)}. ` +
        'Copy it from makto prompts or, if it is rare, give it optional: true',
    );
}
