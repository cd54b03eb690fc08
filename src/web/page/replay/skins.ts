import { plain } from './plain.js';
import { puzzles } from './puzzles.js';
import type { Skin } from './skin.js';
import { spy } from './spy.js';
import { werewolf } from './werewolf/index.js';

const SKINS = new Map<string, Skin>(Object.entries({ werewolf, spy, puzzles }));

export const skinFor = (game: string): Skin => SKINS.get(game) ?? plain;
