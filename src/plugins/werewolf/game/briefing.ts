import type { Briefing } from '../../../games/game.js';
import { jsonAnswer } from '../../../games/json-answer.js';
import { choicesOf } from './answers.js';
import type { Ask } from './events.js';
import { describeEvent } from './prompt.js';
import type { View } from './view.js';
import { wordingOf } from './wording/index.js';

/** A human player always gets the full wording, even in a terse game, and need give no reason. */
export function briefingOf(view: View, ask: Ask | undefined): Briefing {
  const settings = { ...view.settings, style: 'full' } as const;
  const wording = wordingOf(settings);
  return {
    rules: wording.rules(settings),
    story: view.events.map((event) => describeEvent(wording, event)),
    roleNames: wording.roles,
    form: ask && {
      question: wording.question(ask, view),
      choices: choicesOf(view, ask),
      takesReason: wordingOf(view.settings).freeText && ask.step !== 'speech',
      answerWith: (text, reason) =>
        jsonAnswer([
          ...(reason ? [[wording.keys.reason, reason] as [string, string]] : []),
          [wording.keys[ask.step], text],
        ]),
    },
  };
}
