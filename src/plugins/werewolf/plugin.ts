import { mapValues, uniq } from 'es-toolkit';
import { digest } from '../../lib/digest.js';
import type { GamePlugin } from '../plugin.js';
import { originalMultiplier } from './datasets/original-multipliers.js';
import { sftWording, turnsWithHindsight } from './datasets/sft-examples.js';
import { WEREWOLF_BEHAVIOURS } from './evaluation/behaviours.js';
import { testOffline } from './evaluation/offline.js';
import { readExpertRecord } from './formats/expert.js';
import { isOriginalConfig, originalConfig } from './formats/original-config.js';
import { exportOriginal } from './formats/original-export.js';
import { readOriginalLog } from './formats/original-log.js';
import { playOf } from './formats/provenance.js';
import { replayRecord } from './formats/replay-record.js';
import type { Move } from './game/events.js';
import { werewolf } from './game/index.js';
import { BOARDS, countsOf, ROLES, type WerewolfSettings, werewolfSettings } from './game/options.js';
import { WORDINGS } from './game/wording/index.js';
import { defaultRules } from './labels/default-rules.js';
import { factCheck } from './labels/fact-check.js';
import { originalRules } from './labels/original-rules.js';
import { paperRules } from './labels/paper-rules.js';
import { RUBRIC } from './labels/rubric.js';
import { namedSeats, replacedSeats } from './named-seats.js';

export const werewolfPlugin: GamePlugin = {
  game: werewolf,
  title: 'Werewolf',
  wordings: Object.keys(WORDINGS),
  foreignConfig: (value) => (isOriginalConfig(value) ? originalConfig(value) : undefined),
  namedSeats,
  ruleSets: {
    default: defaultRules,
    original: originalRules,
    paper: paperRules,
  },
  effectOf: ({ target, potion, speech }: Move) => JSON.stringify([target, potion, speech]),
  speechChecks: { rubric: RUBRIC, factCheck },
  sftWording,
  turnsWithHindsight,
  balancePresets: { original: originalMultiplier },
  measures: WEREWOLF_BEHAVIOURS,
  offlineTest: { asks: ({ kind, side }) => kind === 'vote' && side === 'village', run: testOffline },
  importer: {
    game: werewolf.name,
    readers: {
      'event_zh.json': (path) => replayRecord(readExpertRecord(path)),
      'event_en.json': (path) => replayRecord(readExpertRecord(path)),
      'game_log.json': (path) => replayRecord(readOriginalLog(path)),
    },
    humanGameFile: ({ language }) => `event_${language}.json`,
    identify: (game) => digest(...playOf(game)),
  },
  exporters: { original: exportOriginal },

  checkConfig({ game, battle, sft_dataset }, fail) {
    const replaced = ('replace' in battle.seating && battle.seating.replace?.seats) || '';
    const absent = ROLES.find((role) => replaced.includes(role) && countsOf(game as WerewolfSettings)[role] === 0);
    const problem = absent ? `the board has no ${absent}` : replacedSeats.safeParse(replaced).error?.issues[0]?.message;
    if (replaced && problem) fail(['battle', 'seating', 'replace', 'seats'], problem);
    if (game.style === 'terse' && sft_dataset.languages?.includes('zh'))
      fail(['sft_dataset', 'languages'], 'the terse style is English only');
  },

  typicalTokens({ speech }: Move, { style, max_text_length }: WerewolfSettings) {
    const tokens = style === 'terse' ? {} : { reason: 80, notes: 80, ...(speech && { speech: 150 }) };
    return mapValues(tokens as Record<string, number>, (usual) => Math.min(usual, (max_text_length ?? Infinity) / 4));
  },

  lobby: {
    boards: Object.keys(BOARDS),
    languagesFor(base, trainedOn) {
      // A model that knows only the terse style, which is English, can read nothing else.
      if (trainedOn.length > 0 && trainedOn.every((wording) => wording === 'terse')) return ['en'];
      return uniq([...trainedOn.filter((wording) => wording !== 'terse'), String(base.language), 'en', 'zh']);
    },
    settingsFor(base, table, trainedOn) {
      const terse =
        table.language === 'en' && (trainedOn.length > 0 ? trainedOn.includes('terse') : base.style === 'terse');
      return werewolfSettings.parse({ ...base, ...table, style: terse ? 'terse' : 'full' });
    },
  },
};
